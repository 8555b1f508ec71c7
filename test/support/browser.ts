import { join } from 'node:path';
import { chromium, type Browser, type Page } from 'playwright-core';
import { expect, onTestFinished } from 'vitest';
import { test as base } from './fixtures.js';
import { CHROMIUM } from './programs.js';

/** Without these, Chromium calls its maker's servers. */
const QUIET = [
  '--disable-gpu',
  '--disable-quic',
  '--no-first-run',
  '--disable-background-networking',
  '--disable-component-update',
  '--disable-sync',
];
const WIDE = { width: 1440, height: 900 };

/* oxlint-disable no-empty-pattern -- vitest reads a fixture's needs from its first parameter */
export const test = base.extend<any>({
  browser: [
    async ({}, use) => {
      const browser = CHROMIUM ? await chromium.launch({ executablePath: CHROMIUM, args: QUIET }) : undefined;
      await use(browser);
      await browser?.close();
    },
    { scope: 'file' },
  ],
  /** Opens an address in a new profile. */
  open: async ({ browser, skip }, use) => {
    skip(!browser, 'there is no chromium or google-chrome on PATH, and OUTFITTER_CHROMIUM names none');
    await use((address) => openPage(browser, address));
  },
});

/** The test fails if the page throws, breaks its content security policy, or asks another server for anything. */
async function openPage(browser: Browser, address): Promise<Page> {
  const context = await browser.newContext({
    viewport: WIDE,
    locale: 'en-GB',
    timezoneId: 'UTC',
    permissions: ['clipboard-read', 'clipboard-write'],
  });
  const faults: string[] = [];
  context.on('weberror', (error) => faults.push(String(error.error().stack)));
  context.on('console', (line) => /Content Security|Trusted/.test(line.text()) && faults.push(line.text()));
  context.on('request', (one) => new URL(one.url()).origin !== new URL(address).origin && faults.push(one.url()));
  onTestFinished(async () => {
    await context.close();
    expect(faults).toEqual([]);
  });
  const page = await context.newPage();
  await page.goto(address);
  return page;
}

/** Waits until the text of what `selector` finds, with its white space folded, matches. */
export const shows = (page: Page, text, selector = 'main') =>
  expect
    .poll(async () => (await page.locator(selector).allInnerTexts()).join(' ').replace(/\s+/g, ' '), { interval: 50 })
    .toMatch(text);

export const click = (page: Page, name, role: 'link' | 'button' = 'link') =>
  page
    .getByRole(role, { name, exact: typeof name === 'string' })
    .first()
    .click();

export const clustersOn = (page: Page) => page.getByRole('rowheader').locator('.long-name').allTextContents();

/** With OUTFITTER_SCREENSHOTS=FOLDER, saves the page in light and dark, wide and narrow. */
export async function screenshots(page: Page, name) {
  const folder = process.env.OUTFITTER_SCREENSHOTS;
  if (!folder) return;
  await expect.poll(() => page.locator('main').innerText()).not.toContain('Loading…');
  for (const [size, viewport] of Object.entries({ narrow: { width: 400, height: 900 }, wide: WIDE })) {
    await page.setViewportSize(viewport);
    for (const colorScheme of ['dark', 'light'] as const) {
      await page.emulateMedia({ colorScheme });
      await page.screenshot({ path: join(folder, `${name}-${size}-${colorScheme}.png`) });
    }
  }
}
