import sharp from 'sharp';
import { expect, test } from 'vitest';
import { BANK, NOTES } from '../support/agent.js';
import { hasFocus, tabTo, textOf } from './browser.js';
import {
  admin,
  button,
  clientFor,
  fabric,
  lease,
  link,
  mcpCredentials,
  mint,
  notice,
  poll,
  region,
  savePicture,
  signIn,
  steps,
} from './rig.js';

/** Signing in, watching, stopping and minting, as they go when nothing is amiss. */
export function basics() {
  test('a link signs in one tab, and leaves no JWT in the address', async () => {
    const { page } = await signIn(fabric.adminJwt);
    expect(page.url()).not.toContain('jwt');
    await page.reload();
    await button(page, 'Halt all').waitFor();
    expect(await page.context().storageState()).toEqual({ cookies: [], origins: [] });

    await button(page, 'Sign out').click();
    await page.reload();
    await page.getByLabel('Your JWT').waitFor();
  });

  test('an operator watches steps appear, sees a denial stand out, and kills the session', async () => {
    const { page } = await signIn(fabric.adminJwt);
    const { subject, phone, tokenId } = await lease();
    await textOf(page.getByRole('row', { name: subject })).toContain(`launch ${NOTES}`);
    await link(page, subject).click();
    await textOf(steps(page).first()).toContain(NOTES);
    expect(await link(page, 'Open in Temporal ↗').getAttribute('href')).toContain(phone.id);

    await phone.act({ type: 'tap', target: { text: 'New note' }, observe: 'text' });
    await textOf(region(page, 'Last screen seen')).toMatch(/Title.*Body.*Save/s);
    await textOf(page.locator('.tiles')).toContain('38 of 40');

    await expect(phone.act({ type: 'launch', package: BANK })).rejects.toThrow();
    await textOf(steps(page).first()).toMatch(/app_not_allowed:com\.example\.bank.*denied/s);
    const [denied, ...allowed] = await steps(page).evaluateAll((rows) =>
      rows.map((row) => getComputedStyle(row).backgroundColor),
    );
    expect(allowed).toHaveLength(4);
    expect(allowed).not.toContain(denied);

    await savePicture(page, 'session-denied');

    const waiting = phone.act({ type: 'wait', text: 'Never', timeout: 60_000 }).catch((error) => error.code);
    await textOf(steps(page).first()).toMatch(/wait.*pending/s);
    await button(page, `Kill the session of ${subject}`).click();
    await page.getByLabel('Reason').fill('<b>stuck</b>');
    await button(page, 'Kill').click();
    await notice(page).toBe('Killed 1 session.');
    expect(await waiting).toBe('session_ended');
    await textOf(steps(page).first()).toMatch(/wait.*error/s);
    await textOf(page.locator('.note')).toMatch(/Killed by the admin.*<b>stuck<\/b>/s);
    expect((await admin.getToken(tokenId)).status).toBe('active');
  });

  test('an admin mints a token whose config holds working credentials, then revokes it', async () => {
    const { page } = await signIn(fabric.adminJwt, 'tokens');
    await mint(page, { Agent: ' scribe ', Apps: `${NOTES},`, Budget: '25', 'A session lasts': '5m' });

    const credentials = await mcpCredentials(page);
    await region(page, 'Secret').getByRole('button').click();
    await page.keyboard.press('Escape');
    await button(page, 'Copied').waitFor();
    expect(await page.evaluate(() => navigator.clipboard.readText())).toBe(credentials.token);
    expect(credentials.url).toBe(`${fabric.url}/mcp`);
    const phone = await clientFor(credentials).start();
    expect(phone.session).toMatchObject({ agent: 'scribe', budget_remaining: 24 });
    expect(phone.session.caveats).toMatchObject({ phone_allowed_apps: [NOTES], phone_ttl_seconds: 300 });
    await button(page, 'Done').click();
    await expect.poll(() => page.content()).not.toContain(credentials.token);

    await clientFor(credentials).attenuate({ subject: 'apprentice' });
    await poll(page);
    await button(page, 'Tokens derived from that of scribe').click();
    await button(page, 'Revoke the token of apprentice').waitFor();
    await button(page, 'Revoke the token of scribe').click();
    await button(page, 'Revoke').click();
    await notice(page).toBe('Revoked 2 tokens and ended 1 session.');
    await textOf(page.locator('.derived')).toMatch(/apprentice\s+revoked/);

    await link(page, 'Authority').click();
    await textOf(page.locator('tbody tr').first()).toMatch(/revoke.*admin/s);
    await button(page, 'Verify the audit trail').click();
    await page.getByText('Intact.').waitFor();
  });

  test('follows the system into dark mode', async () => {
    const { page } = await signIn(fabric.adminJwt);
    const brightness = async (colorScheme: 'light' | 'dark') => {
      await page.emulateMedia({ colorScheme });
      return (await sharp(await page.screenshot()).stats()).channels[0].mean;
    };
    await button(page, 'Halt all').waitFor();
    expect([(await brightness('light')) > 200, (await brightness('dark')) < 60]).toEqual([true, true]);
  });

  test('by keyboard alone: filter, kill with revoke, halt and resume', async () => {
    const [rogue, bystander] = [await lease(), await lease()];
    const { page } = await signIn(fabric.adminJwt);
    const { keyboard } = page;

    await tabTo(page.getByRole('searchbox', { name: 'Search' }));
    await keyboard.type(rogue.subject);
    await expect.poll(() => page.locator('tbody a').allTextContents()).toEqual([rogue.subject]);

    const kill = button(page, `Kill the session of ${rogue.subject}`);
    await tabTo(kill);
    await rogue.agent.start();
    await expect.poll(() => kill.count()).toBe(2);
    expect(await hasFocus(kill.last())).toBe(true);
    await keyboard.press('Enter');
    await page.getByRole('dialog').waitFor();
    await keyboard.press('Escape');
    await page.getByRole('dialog').waitFor({ state: 'detached' });
    expect(await hasFocus(kill.last())).toBe(true);

    await keyboard.press('Enter');
    await tabTo(page.getByLabel('Also revoke its token'));
    await keyboard.press('Space');
    await keyboard.press('Enter');
    await notice(page).toBe('Killed 2 sessions. Revoked 1 token.');

    await keyboard.press('Shift+H');
    await page.getByRole('dialog').waitFor();
    await keyboard.press('Enter');
    await notice(page).toBe('Halted. 1 session killed.');
    await expect(bystander.agent.start()).rejects.toMatchObject({ code: 'fabric_paused' });

    await tabTo(button(page, 'Resume'));
    await keyboard.press('Enter');
    await notice(page).toContain('Resumed.');
    expect((await bystander.agent.start()).session.status).toBe('active');
  });

  test('a held Enter confirms nothing, and a halt can leave starts open', async () => {
    const { phone } = await lease();
    const { page } = await signIn(fabric.adminJwt, 'phones');
    await textOf(page.getByRole('row', { name: phone.session.device_id })).toContain('leased');

    await button(page, 'Halt all').focus();
    await page.keyboard.down('Enter');
    await page.getByRole('dialog').waitFor();
    await page.keyboard.down('Enter');
    await page.keyboard.up('Enter');
    await page.getByLabel('Refuse new sessions').uncheck();
    await button(page, 'Halt').click();
    await notice(page).toBe('Halted. 1 session killed.');
    expect((await admin.pool()).paused).toBe(false);
  });

  test('the pool shows why a phone is quarantined, and cleans it again', async () => {
    await fabric.db.query(
      `UPDATE devices SET state = 'quarantined', quarantine_reason = 'Wipe failed' WHERE id = 'mock-8'`,
    );
    const { page } = await signIn(fabric.adminJwt, 'phones?status=quarantined');
    await textOf(page.getByRole('table', { name: 'Phones' })).toMatch(/mock-8.*Wipe failed/s);
    await button(page, 'Clean again').click();
    await link(page, 'free').click();
    await link(page, 'mock-8').waitFor();
  });

  test('an owner sees only their own, ends a session, and gives up a phone', async () => {
    const own = await lease({ permissions: ['phone.use', 'phone.persist'] }, { state: 'persistent' });
    const stranger = await lease();
    const tab = await signIn(own.owner.jwt);
    const { page } = tab;
    await expect.poll(() => page.locator('tbody a').allTextContents()).toEqual([own.subject]);
    expect(await button(page, 'Halt all').or(link(page, 'Pool')).count()).toBe(0);

    await button(page, `End the session of ${own.subject}`).click();
    await button(page, 'End').click();
    await page.mouse.move(0, 0);
    await page.getByText('No active sessions').waitFor();
    expect((await admin.getSession(own.phone.id)).status).toBe('ended');

    await link(page, 'Authority').click();
    const ending = page.locator('tbody tr').first();
    await textOf(ending).toMatch(/^end\b/i);
    expect(await ending.locator('a').getAttribute('href')).toContain(`sessions/${own.phone.id}`);

    await link(page, 'Phones').click();
    await textOf(page.locator('tbody')).toMatch(new RegExp(`${own.phone.session.device_id}.*kept`, 's'));
    expect(await page.getByText(`Kept for ${own.owner.id}`).count()).toBe(1);
    await button(page, 'Give up').click();
    await button(page, 'Give up and wipe').click();
    await page.mouse.move(0, 0);
    await page.getByText('No phones').waitFor();

    tab.expectsFailedRequests = true;
    await page.goto(`${fabric.url}/console#/sessions/${stranger.phone.id}`);
    await textOf(page.getByRole('alert')).toContain('No such session');
  });

  test('hostile names and screens stay text, and fit a phone’s window', async () => {
    const subject = `<img src=x onerror=alert(1)>"'&amp;${'W'.repeat(200)}`;
    const title = '</bdi><script>alert(2)</script>';
    const { phone, tokenId } = await lease({ subject });
    await phone.batch([
      { type: 'tap', target: { text: 'New note' } },
      { type: 'type', target: { text: 'Title' }, text: title },
      { type: 'tap', target: { text: 'Save' } },
    ]);
    await phone.observe();

    const { page } = await signIn(fabric.adminJwt, undefined, 'phone');
    const shown = {
      sessions: subject,
      [`sessions/${phone.id}`]: title,
      [`tokens/${tokenId}`]: subject,
      authority: subject,
    };
    for (const [place, text] of Object.entries(shown)) {
      await page.goto(`${fabric.url}/console#/${place}`);
      await textOf(page.getByRole('main')).toContain(text);
      expect(await page.locator('main img, main script').count(), place).toBe(0);
      expect(await page.evaluate(() => document.documentElement.scrollWidth), place).toBeLessThanOrEqual(390);
    }
  });

  test('it says when the API is unreachable, keeps what it showed, and recovers', async () => {
    const { subject } = await lease();
    const tab = await signIn(fabric.adminJwt);
    const { page } = tab;
    await link(page, subject).waitFor();

    tab.expectsFailedRequests = true;
    await page.context().setOffline(true);
    await textOf(page.getByRole('alert')).toContain('The API is unreachable.');
    await button(page, `Kill the session of ${subject}`).click();
    await button(page, 'Kill').click();
    await textOf(page.getByRole('dialog').getByRole('alert')).toContain('may or may not have been done');

    await page.context().setOffline(false);
    await button(page, 'Kill').click();
    await notice(page).toBe('Killed 1 session.');
    await expect.poll(() => page.getByRole('alert').count()).toBe(0);
  });

  test('a hidden tab asks for nothing, and catches up when shown', async () => {
    const { page } = await signIn(fabric.adminJwt);
    const setHidden = (value: boolean) =>
      page.evaluate((value) => {
        Object.defineProperty(document, 'hidden', { value, configurable: true });
        document.dispatchEvent(new Event('visibilitychange'));
      }, value);
    await setHidden(true);
    const { subject } = await lease();
    await page.waitForTimeout(300);
    await expect(page.waitForRequest('**/api/**', { timeout: 2200 })).rejects.toThrow('Timeout');
    await setHidden(false);
    await link(page, subject).waitFor();
  });
}
