import { afterAll, afterEach, beforeAll, describe, expect, test } from 'vitest';
import { onAndroid } from './android.js';
import { basics } from './basics.js';
import { brakes } from './brakes.js';
import { chromiumPath } from './browser.js';
import { figures } from './figures.js';
import { finding } from './finding.js';
import { minting } from './minting.js';
import { ownerInTheLoop } from './owner.js';
import { people } from './people.js';
import { closeBrowser, closeRig, fabric, openBrowser, openRig, SIZES, tidy } from './rig.js';

beforeAll(openRig);
afterAll(closeRig);

test('the page and its assets are served under a strict policy', async () => {
  for (const path of ['/console', '/console/', '/console/main.js', '/console/main.css']) {
    const { status, headers } = await fabric.http('GET', path);
    const policy = headers.get('content-security-policy');
    expect(status, path).toBe(200);
    expect(policy).toContain("default-src 'none'");
    expect(policy).toContain("frame-ancestors 'none'");
    expect(policy).not.toMatch(/unsafe|\*|http|data:/);
    expect(headers.get('x-content-type-options')).toBe('nosniff');
  }
});

if (!chromiumPath) console.warn('Skipped the console’s browser tests: no Chromium on PATH, and no CHROMIUM_PATH.');

describe.skipIf(!chromiumPath)('in Chromium', () => {
  beforeAll(openBrowser);
  afterAll(closeBrowser);
  afterEach(tidy);

  describe('basics', basics);
  describe.each(SIZES)('on a %s', (size) => {
    describe('the owner in the loop', () => ownerInTheLoop(size));
    describe('minting', () => minting(size));
    describe('brakes', () => brakes(size));
    describe('finding', () => finding(size));
    describe('figures', () => figures(size));
    describe('people', () => people(size));
  });
  describe('on Android', onAndroid);
});
