import type { Browser, BrowserContextOptions, Locator } from 'playwright-core';
import { expect } from 'vitest';

export { chromiumPath, launchChromium } from '../support/chromium.js';

const PATIENCE_MS = 20_000;

/** A fresh tab. It collects as faults any script error, policy violation, pop-up or request to another origin. */
export async function openTab(browser: Browser, address: string, options: BrowserContextOptions = {}) {
  const context = await browser.newContext({ locale: 'en-US', ...options });
  context.setDefaultTimeout(PATIENCE_MS);
  const page = await context.newPage();
  const faults: string[] = [];
  const tab = { page, faults, expectsFailedRequests: false };

  page.on('pageerror', (error) => faults.push(error.message));
  page.on('dialog', (dialog) => {
    if (dialog.type() !== 'beforeunload') faults.push(`A script opened "${dialog.message()}"`);
    return dialog.dismiss();
  });
  page.on('request', (request) => {
    if (new URL(request.url()).origin !== new URL(address).origin) faults.push(`Requested ${request.url()}`);
  });
  page.on('console', (message) => {
    const expected = tab.expectsFailedRequests && message.text().startsWith('Failed to load resource');
    if (message.type() === 'error' && !expected) faults.push(message.text());
  });
  await page.addInitScript("addEventListener('securitypolicyviolation', (it) => console.error(it.violatedDirective))");

  await page.goto(address);
  return tab;
}

export const textOf = (locator: Locator) => expect.poll(() => locator.innerText());

export const hasFocus = (locator: Locator) => locator.evaluate((it) => it === it.ownerDocument.activeElement);

export async function tabTo(locator: Locator) {
  await locator.waitFor();
  for (let presses = 0; presses < 100; presses++) {
    if (await hasFocus(locator)) return;
    await locator.page().keyboard.press('Tab');
  }
  throw new Error(`Tab never reached ${locator}`);
}
