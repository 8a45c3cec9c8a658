import { expect, test } from 'vitest';
import { textOf } from './browser.js';
import {
  admin,
  button,
  clientFor,
  dialog,
  fabric,
  fill,
  go,
  holdCalls,
  lease,
  link,
  notice,
  poll,
  press,
  type Size,
  savePicture,
  signIn,
} from './rig.js';

export function brakes(size: Size) {
  test('a halt that hangs or fails says so until it is put right, and the one that works says who and why', async () => {
    const { owner, phone } = await lease();
    const tab = await signIn(fabric.adminJwt, undefined, size);
    const { page } = tab;
    tab.expectsFailedRequests = true;
    const failure = page.locator('.failure');
    const nextHalt = await holdCalls(page, 'POST', '/admin/phone/global-halt');
    // Keeps hold of the page's time limits on calls, so that they can be made to pass without the wait.
    await page.evaluate(() => {
      const [real, limits] = [setTimeout, [] as (() => void)[]];
      const recording = (work, ms) => {
        if (ms === 8000) limits.push(work);
        return real(work, ms);
      };
      const runOut = () => {
        Object.assign(window, { setTimeout: real });
        for (const limit of limits) limit();
      };
      Object.assign(window, { setTimeout: recording, runOut });
    });

    await press(button(page, 'More filters'));
    await page.getByLabel('With denials').focus();
    await page.keyboard.press('Shift+H');
    await press(button(page, 'Halt'));
    await nextHalt();
    await textOf(dialog(page)).toContain('Closing this does not call it back.');
    await press(button(page, 'Close'));
    await page.evaluate(() => (window as any).runOut());
    await textOf(failure).toContain('Halt the fabric: it may not have happened.');
    await savePicture(page, 'failed');

    await press(button(page, 'Halt all'));
    await press(button(page, 'Halt'));
    const second = await nextHalt();
    await page.keyboard.press('Escape');
    const json = { ok: false, error: 'unavailable', message: 'The database is away.', requestId: 'r' };
    await second.fulfill({ status: 503, json });
    await textOf(failure).toContain('Halt the fabric: it failed. The database is away.');
    expect((await admin.getSession(phone.id)).status).toBe('active');

    await press(button(page, 'Halt all'));
    await fill(page, { 'Reason (optional)': 'A leak' });
    await press(button(page, 'Halt'));
    await (await nextHalt()).continue();
    await failure.waitFor({ state: 'detached' });

    await signIn(owner.jwt, undefined, size);
    await textOf(page.locator('.banner')).toMatch(/Paused by admin, .*\d\d:\d\d:\d\d\. A leak/);
    await textOf(page.locator('.empty')).toContain('None can start while the fabric is paused.');
    await go(page, `#/sessions/${phone.id}`);
    await textOf(page.locator('.note')).toMatch(/^Halted by the admin, .*\d\d:\d\d:\d\d\. A leak$/);
    await savePicture(page, 'halted');
    await go(page, '#/authority?q=halt');
    await textOf(page.locator('tbody')).toMatch(/^halt.*admin.*A leak/s);
    expect([await page.locator('tbody tr').count(), await page.getByText('sessions ended').count()]).toEqual([1, 0]);
  });

  test('rows hold still under the pointer, and ending a killed session says that it was over', async () => {
    const first = await lease();
    const second = await lease({ owner: first.owner });
    const { page } = await signIn(first.owner.jwt, undefined, size);
    const end = button(page, `End the session of ${first.subject}`);
    await end.hover();
    const before = await end.boundingBox();
    await savePicture(page, 'sessions');

    await admin.kill(second.phone.id);
    const newer = [await lease({ owner: first.owner }), await lease({ owner: first.owner })];
    await poll(page);
    await page.locator('tr.gone').waitFor();
    expect(await end.boundingBox()).toEqual(before);
    await savePicture(page, 'held');
    await button(page, 'Show changes').dispatchEvent('click');
    await link(page, newer[1].subject).waitFor();

    await press(end);
    await admin.kill(first.phone.id);
    await press(button(page, 'End'));
    await notice(page).toBe('It was over already: Killed by the admin.');
  });

  test('kept phones are counted apart, holders are named, and one that changed owner is not wiped', async () => {
    const persistent = { permissions: ['phone.use', 'phone.persist'] };
    async function keep(device: string) {
      const { phone, owner } = await lease(persistent, { state: 'persistent', device });
      await phone.end();
      await expect.poll(async () => (await clientFor(owner).keptDevices()).devices[0].status).toBe('free');
      return owner;
    }
    const [earlier, holder] = [await keep('mock-1'), await lease({}, { device: 'mock-2' })];
    const tab = await signIn(fabric.adminJwt, 'phones', size);
    const { page } = tab;
    await textOf(page.locator('.tiles')).toMatch(/Free\s+6\s+Kept for owners\s+1/);
    await textOf(page.getByRole('row', { name: 'mock-2' })).toMatch(
      new RegExp(`${holder.subject}\\s+for ${holder.owner.id}`),
    );
    const { body: metrics } = await fabric.http('GET', '/metrics', { jwt: fabric.adminJwt });
    expect(metrics).toMatch(/devices\{status="free"\} 6\n.*devices\{status="kept"\} 1\n/);
    await savePicture(page, 'pool');

    await press(button(page, 'Give up'));
    await admin.giveUpDevice('mock-1');
    await expect.poll(async () => (await admin.pool()).devices[0].status).toBe('free');
    const later = await keep('mock-1');
    tab.expectsFailedRequests = true;
    await press(button(page, 'Give up and wipe'));
    await textOf(dialog(page).getByRole('alert')).toBe(
      `mock-1 is no longer kept for ${earlier.id}, so it was left as it is`,
    );
    expect((await admin.pool()).devices[0].kept_for).toBe(later.id);

    await signIn(earlier.jwt, 'authority', size);
    await textOf(page.locator('tbody tr').first()).toMatch(/give up.*admin.*mock-1.*wiped for/s);
  });
}
