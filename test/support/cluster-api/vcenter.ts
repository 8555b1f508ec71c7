// govmomi's vCenter simulator, vcsim. The tests prepare its machines and tags through vCenter's own APIs.
import { X509Certificate } from 'node:crypto';
import { mkdtempSync, writeFileSync } from 'node:fs';
import { isIPv6 } from 'node:net';
import { join } from 'node:path';
import { Agent, fetch } from 'undici';
import { Authority } from '../../../src/sandbox/access.js';
import { freePort, startChild } from '../../../src/sandbox/child.js';
import { base64, eventually } from '../scenario.js';

/** Its name in the hosts file of a Node. */
export const VCENTER_HOST = 'vcenter.example.com';
export const DATACENTER = 'DC0';
export const USERNAME = 'edge@vsphere.local';
/** It has what YAML, a URL and a template would each trip over. */
export const PASSWORD = `p@ss: "w0rd" #{{1}}/\\&'`;

const VM_COUNT = 8;
const TAGGING = '/rest/com/vmware/cis/tagging';

const xmlText = (text) => text.replaceAll('&', '&amp;').replaceAll('<', '&lt;');

const ADD_NETWORK_CARD = `<spec><deviceChange><operation>add</operation><device xsi:type="VirtualVmxnet3"><key>-1</key>
  <backing xsi:type="VirtualEthernetCardNetworkBackingInfo"><deviceName>VM Network</deviceName></backing>
</device></deviceChange></spec>`;

function customization(hostName, addresses) {
  const name = `<hostName xsi:type="CustomizationFixedName"><name>${hostName}</name></hostName>`;
  const cards = addresses
    .map((address) => `<ip xsi:type="CustomizationFixedIp"><ipAddress>${address}</ipAddress></ip>`)
    .map((ip) => `<nicSettingMap><adapter>${ip}</adapter></nicSettingMap>`);
  return `<spec><identity xsi:type="CustomizationLinuxPrep">${name}</identity>${cards.join('')}</spec>`;
}

function returnedObject({ text }) {
  const [, type, id] = /<returnval type="(\w+)">([^<]+)/.exec(text) ?? [];
  if (!id) throw new Error(`the simulator returned no object: ${text}`);
  return { type, id };
}

export class VCenter {
  password = PASSWORD;
  /** The machines that have booted, in the order of the simulator's VMs. */
  private guests: { hostName: string; addresses: string[] }[] = [];
  private child;
  private dispatcher;
  private cookie = '';

  private constructor(
    private folder,
    private address,
    public port,
    /** Of its certificate, as a VSphereCluster has it. No Node trusts the certificate's CA. */
    public thumbprint,
    public caCert,
  ) {
    this.dispatcher = new Agent({ connect: { ca: caCert, servername: VCENTER_HOST } });
  }

  static async start(parentFolder, { address = '127.0.0.1', port }: any = {}) {
    const folder = mkdtempSync(join(parentFolder, 'vcenter-'));
    const authority = await Authority.create('vcenter-ca');
    const { cert, key } = await authority.serverCertificate('::1', VCENTER_HOST);
    writeFileSync(join(folder, 'tls.crt'), cert);
    writeFileSync(join(folder, 'tls.key'), key);
    const { fingerprint } = new X509Certificate(cert);
    const vCenter = new VCenter(folder, address, port ?? (await freePort()), fingerprint, authority.pair.cert);
    await vCenter.run();
    return vCenter;
  }

  /** Gives the next VM a host name, and a network card for each address. Resolves to its UUID. */
  boot(hostName, addresses = [`192.0.2.${this.guests.length + 1}`]) {
    return this.customize(this.guests.push({ hostName, addresses }) - 1);
  }

  /** Also ends every session, since the simulator takes a password only as it starts. */
  async changePassword(password) {
    await this.stop();
    this.password = password;
    await this.run();
    for (const index of this.guests.keys()) await this.customize(index);
  }

  /** Attaches a new tag, of a new category, to what has this inventory path. */
  async tag(path, category, name) {
    const post = async (url, headers, body?) => {
      const { text } = await this.post(url, { 'content-type': 'application/json', ...headers }, JSON.stringify(body));
      return text && JSON.parse(text).value;
    };
    const authorization = `Basic ${base64(`${USERNAME}:${this.password}`)}`;
    const session = { 'vmware-api-session-id': await post('/rest/com/vmware/cis/session', { authorization }) };
    const create = (kind, spec) => post(`${TAGGING}/${kind}`, session, { create_spec: spec });
    const categoryId = await create('category', { name: category, cardinality: 'SINGLE' });
    const tagId = await create('tag', { name, category_id: categoryId });
    await post(`${TAGGING}/tag-association/id:${tagId}?~action=attach`, session, { object_id: await this.find(path) });
  }

  stop() {
    return this.child.stop();
  }

  private get hostAndPort() {
    return `${isIPv6(this.address) ? `[${this.address}]` : this.address}:${this.port}`;
  }

  private async run() {
    const file = (name) => join(this.folder, name);
    const flags = [
      `-l=${this.hostAndPort}`,
      `-vm=${VM_COUNT}`,
      `-username=${USERNAME}`,
      `-password=${this.password}`,
      `-tlscert=${file('tls.crt')}`,
      `-tlskey=${file('tls.key')}`,
    ];
    this.child = startChild(process.env.OUTFITTER_VCSIM!, flags, file('vcsim.log'));
    this.cookie = '';
    const login = `<userName>${USERNAME}</userName><password>${xmlText(this.password)}</password>`;
    const { headers } = await eventually(() =>
      this.call('Login', { type: 'SessionManager', id: 'SessionManager' }, login).catch((error) => {
        throw new Error(`${error.message}\n${this.child.lastOutput()}`);
      }),
    );
    this.cookie = headers.getSetCookie()[0].split(';')[0];
  }

  private async customize(index) {
    const { hostName, addresses } = this.guests[index]!;
    const vm = await this.find(`/${DATACENTER}/vm/DC0_C0_RP0_VM${index}`);
    await this.runTask('PowerOffVM_Task', vm);
    for (let cards = 1; cards < addresses.length; cards++) await this.runTask('ReconfigVM_Task', vm, ADD_NETWORK_CARD);
    await this.runTask('CustomizeVM_Task', vm, customization(hostName, addresses));
    await this.runTask('PowerOnVM_Task', vm);
    return this.property(vm, 'config.uuid');
  }

  private async runTask(method, vm, parameters = '') {
    const task = returnedObject(await this.call(method, vm, parameters));
    await eventually(async () => {
      const state = await this.property(task, 'info.state');
      if (state !== 'success') throw new Error(`${method} has the state ${state}`);
    });
  }

  private async find(path) {
    const index = { type: 'SearchIndex', id: 'SearchIndex' };
    return returnedObject(await this.call('FindByInventoryPath', index, `<inventoryPath>${path}</inventoryPath>`));
  }

  private async property({ type, id }, path) {
    const properties = `<propSet><type>${type}</type><pathSet>${path}</pathSet></propSet>`;
    const objects = `<objectSet><obj type="${type}">${id}</obj></objectSet>`;
    const collector = { type: 'PropertyCollector', id: 'propertyCollector' };
    const { text } = await this.call('RetrieveProperties', collector, `<specSet>${properties}${objects}</specSet>`);
    return /<val [^>]*>([^<]*)/.exec(text)?.[1];
  }

  /** Calls a method of an object, in SOAP. */
  private call(method, { type, id }, parameters) {
    const namespaces =
      'xmlns="http://schemas.xmlsoap.org/soap/envelope/" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"';
    const call = `<${method} xmlns="urn:vim25"><_this type="${type}">${id}</_this>${parameters}</${method}>`;
    const headers = { 'content-type': 'text/xml', cookie: this.cookie };
    return this.post('/sdk', headers, `<Envelope ${namespaces}><Body>${call}</Body></Envelope>`);
  }

  private async post(path, headers, body) {
    const { dispatcher } = this;
    const response = await fetch(`https://${this.hostAndPort}${path}`, { method: 'POST', headers, body, dispatcher });
    const text = await response.text();
    if (!response.ok) throw new Error(`the simulator answered ${path} with ${response.status}: ${text}`);
    return { text, headers: response.headers };
  }
}
