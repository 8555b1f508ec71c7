// Git's errors may quote a login, or anything that a server sent. Only the phrases that are listed here are shown.
import { knownPhrases, UNKNOWN_CAUSE } from '../../lib/known-phrases.js';
import { shorten } from '../../lib/text.js';
import { hideValues, SHOW_SECRETS } from '../../manifests/redact.js';
import { authorizationHeader, secretValuesIn, type RemoteAccess } from './access.js';

const MAX_SHOWN = 4000;

/** What Git, curl, ssh and the usual servers say. */
const PHRASES = [
  // Connections
  'unable to access|Could not resolve (?:hostname|host|proxy)|Failed to connect|Could(?:n.t| not) connect to server',
  'Connection (?:refused|timed out|reset by peer|closed)|Operation timed out|No route to host|Network is unreachable',
  'Empty reply from server|[Tt]he remote end hung up unexpectedly|early EOF|unexpected disconnect|RPC failed',
  // HTTP and proxies
  String.raw`The requested URL returned error: \d{3}|HTTP \d{3}|Received HTTP code \d{3} from proxy`,
  String.raw`CONNECT tunnel failed(?:, response \d{3})?|Proxy CONNECT aborted|Maximum \(\d+\) redirects followed`,
  'unable to update url base from redirection|Protocol "http" (?:not supported|disabled)',
  // TLS
  '[Ss]erver (?:certificate )?verification failed|SSL certificate problem|unable to get local issuer certificate',
  'self.signed certificate|certificate has expired|certificate signer not trusted|certificate required',
  'certificate subject name|does not match target host ?name|matches target (?:host ?name|ipv[46] address)',
  String.raw`gnutls_handshake\(\) failed|TLS connect error|The TLS connection was non-properly terminated|wrong version number`,
  'error (?:reading|setting) (?:ca cert file|certificate|X.509 key or certificate file)|could not load PEM client certificate',
  // Logins
  'Authentication failed|Permission denied|Access denied|Too many authentication failures',
  'Host key verification failed|REMOTE HOST IDENTIFICATION HAS CHANGED|No (?:ED25519|ECDSA|RSA) host key is known',
  'Load key|invalid format|error in libcrypto|incorrect passphrase|ssh: not found',
  'no matching (?:host key type|key exchange method|cipher|MAC) found',
  // Repositories
  '[Rr]epository not found|not found|does not appear to be a git repository|is this a git repository',
  "Could not read from remote repository|couldn't find remote ref|not our ref|unadvertised object",
  'protocol error|index-pack failed|invalid index-pack output|No space left on device',
];

/** Why Git failed, from what it printed. `showSecrets` gives all of that but the login. */
export function gitCause(output: string, access: RemoteAccess, showSecrets = false): string {
  // Git reports that it cannot prompt, where the user needs to hear about credentials.
  if (output.includes('terminal prompts disabled')) {
    return authorizationHeader(access)
      ? "the server refuses the secretRef's credentials"
      : 'it needs a secretRef with a username and a password, or a bearerToken';
  }
  if (showSecrets) return shorten(hideValues(output, secretValuesIn(access)), MAX_SHOWN);
  return knownPhrases(output, PHRASES) ?? UNKNOWN_CAUSE + SHOW_SECRETS;
}
