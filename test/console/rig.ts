import { once } from 'node:events';
import { createServer } from 'node:http';
import { exportJWK, generateKeyPair, SignJWT } from 'jose';
import type { Browser, Locator, Page, Route } from 'playwright-core';
import { expect } from 'vitest';
import { PhoneFabric } from '../../client/index.js';
import { MISSING_PROGRAMS, startAdbServer } from '../android/simulator/adb.js';
import { admin as asAdmin, NOTES, reset } from '../support/agent.js';
import { type Fabric, startFabric } from '../support/fabric.js';
import { launchChromium, openTab, textOf } from './browser.js';

/** The console's tests share one fabric, one browser, and one tab of each size, because loading a page is costly. */

const WINDOWS = {
  desk: { viewport: { width: 1366, height: 650 } },
  phone: { viewport: { width: 390, height: 740 }, hasTouch: true, isMobile: true },
};
export type Size = keyof typeof WINDOWS;
export const SIZES = Object.keys(WINDOWS) as Size[];

export let fabric: Fabric;
export let admin: PhoneFabric;
let browser: Browser;
export const tabs = {} as Record<Size, Awaited<ReturnType<typeof openTab>>>;

export const clientFor = ({ jwt, token }: { jwt: string; token?: string }) =>
  new PhoneFabric({ url: fabric.url, jwt, token });

const ISSUER = 'https://id.example.com';
const providerKeys = await generateKeyPair('ES256');
const published = JSON.stringify({ keys: [await exportJWK(providerKeys.publicKey)] });
const provider = createServer((_, response) => response.end(published));
let adb: Awaited<ReturnType<typeof startAdbServer>> | undefined;

export const outsideJwt = (sub: string, aud = 'phones') =>
  new SignJWT({ iss: ISSUER, aud, sub })
    .setExpirationTime('1h')
    .setProtectedHeader({ alg: 'ES256' })
    .sign(providerKeys.privateKey);

export async function openRig() {
  await once(provider.listen(0, '127.0.0.1'), 'listening');
  if (MISSING_PROGRAMS.length === 0) adb = await startAdbServer();
  const env = {
    PHONE_TEMPORAL_UI_URL: 'http://127.0.0.1:8233',
    PHONE_JWKS_URL: `http://127.0.0.1:${(provider.address() as any).port}`,
    PHONE_JWT_ISSUER: ISSUER,
    PHONE_JWT_AUDIENCE: 'phones',
    ...(adb && { ANDROID_ADB_SERVER_PORT: String(adb.port) }),
  };
  fabric = await startFabric({ devices: 8, env });
  admin = clientFor({ jwt: fabric.adminJwt });
}

export async function closeRig() {
  await fabric?.close();
  await adb?.close();
  provider.close();
}

export async function openBrowser() {
  browser = await launchChromium();
  const permissions = ['clipboard-read', 'clipboard-write', 'notifications'];
  for (const size of SIZES)
    tabs[size] = await openTab(browser, `${fabric.url}/console`, { ...WINDOWS[size], permissions });
}

export const closeBrowser = () => browser?.close();

/** Signs the tabs out, frees the phones, and fails the test if a tab saw a fault. */
export async function tidy() {
  const faults = [];
  for (const tab of Object.values(tabs)) {
    await tab.page.unrouteAll({ behavior: 'ignoreErrors' });
    await tab.page.mouse.move(0, 0);
    await go(tab.page, '#jwt=');
    await tab.page.getByLabel('Your JWT').waitFor();
    faults.push(...tab.faults.splice(0));
    tab.expectsFailedRequests = false;
  }
  for (const { id, kept_for } of (await admin.pool()).devices) {
    if (!kept_for) continue;
    await asAdmin(fabric, 'POST', '/phone/global-halt');
    await admin.giveUpDevice(id);
  }
  await reset(fabric);
  expect(faults).toEqual([]);
}

export const go = (page: Page, hash: string) => page.evaluate((hash) => location.assign(hash), hash);

export async function signIn(jwt: string, place?: string, size: Size = 'desk') {
  const tab = tabs[size];
  await go(tab.page, `#jwt=${jwt}`);
  await tab.page.getByRole('heading', { name: 'Sessions' }).waitFor();
  if (place) await go(tab.page, `#/${place}`);
  return tab;
}

export async function lease(overrides = {}, start = {}) {
  const grant = await fabric.grant({ caveats: { phone_allowed_apps: [NOTES], phone_max_actions: 40 }, ...overrides });
  const agent = clientFor(grant);
  return { ...grant, agent, phone: await agent.start({ launch: NOTES, ...start }) };
}

export const button = (page: Page | Locator, name: string) => page.getByRole('button', { name, exact: true });
export const link = (page: Page | Locator, name: string) => page.getByRole('link', { name, exact: true });
export const field = (page: Page, name: string) => page.locator('form').getByLabel(name, { exact: true });
export const steps = (page: Page) => page.getByRole('table', { name: 'Trace' }).locator('tbody tr');
export const region = (page: Page, name: string) => page.getByRole('region', { name });
export const dialog = (page: Page) => page.getByRole('dialog');
export const notice = (page: Page) => textOf(page.getByRole('status'));

/** A finger on the phone, and the mouse on the desk. */
export const press = (target: Locator, options?: { position: { x: number; y: number } }) =>
  target.page() === tabs.phone.page ? target.tap(options) : target.click(options);

export async function fill(page: Page, fields: Record<string, string>) {
  for (const [label, value] of Object.entries(fields)) await field(page, label).fill(value);
}

export async function mint(page: Page, fields: Record<string, string>) {
  await press(button(page, 'Mint a token'));
  await fill(page, fields);
  await press(button(page, 'Mint'));
}

export async function mcpCredentials(page: Page) {
  const { url, headers } = JSON.parse(await region(page, 'MCP config').locator('pre').innerText()).mcpServers.phone;
  return { url, jwt: headers.Authorization.replace('Bearer ', ''), token: headers['X-Capability-Token'] };
}

/** Whether the whole of it is in the window, with no scrolling. */
export async function inView(target: Locator) {
  const [box, window] = [await target.boundingBox(), target.page().viewportSize()];
  return box.x >= 0 && box.y >= 0 && box.x + box.width <= window.width && box.y + box.height <= window.height;
}

/** With PHONE_TEST_PICTURES set to a folder, saves what the tab shows there, for a person to look over. */
export async function savePicture(page: Page, name: string) {
  const folder = process.env.PHONE_TEST_PICTURES;
  if (folder) await page.screenshot({ path: `${folder}/${name}-${page.viewportSize().width}.png` });
}

/** Makes the API slow for one kind of call. Each is held until the test continues, aborts or answers it. */
export async function holdCalls(page: Page, method: string, path: string): Promise<() => Promise<Route>> {
  const held: Route[] = [];
  await page.route(`**/api/v1${path}`, (route) =>
    route.request().method() === method ? void held.push(route) : route.fallback(),
  );
  return async () => {
    await expect.poll(() => held.length).toBeGreaterThan(0);
    return held.shift();
  };
}

/** Has the page load everything again at once, as it does on coming into view, in place of waiting for its next poll. */
export const poll = (page: Page) => page.evaluate(() => document.dispatchEvent(new Event('visibilitychange')));

export async function centreOf(target: Locator) {
  const { x, y, width, height } = await target.boundingBox();
  return { x: x + width / 2, y: y + height / 2 };
}

/** Presses whatever is at a point, with none of the waiting for a ready control that `press` does. */
export const pressAt = (page: Page, { x, y }: { x: number; y: number }) =>
  page === tabs.phone.page ? page.touchscreen.tap(x, y) : page.mouse.click(x, y);
