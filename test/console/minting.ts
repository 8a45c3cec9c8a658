import { expect, test } from 'vitest';
import { BANK, NOTES } from '../support/agent.js';
import { textOf } from './browser.js';
import {
  admin,
  button,
  centreOf,
  clientFor,
  fabric,
  fill,
  holdCalls,
  mcpCredentials,
  mint,
  notice,
  poll,
  press,
  pressAt,
  region,
  type Size,
  savePicture,
  signIn,
} from './rig.js';

export function minting(size: Size) {
  test('an owner who is no admin is told in plain words what is wrong, and gets a config that works', async () => {
    const owner = await fabric.owner();
    const { page } = await signIn(owner.jwt, 'tokens', size);
    await press(button(page, 'Mint a token'));
    await press(page.getByText('More limits and permissions'));
    const mistakes: [Record<string, string>, string][] = [
      [{ Agent: '.', Apps: 'Nots' }, 'Apps: no app is called “Nots”. Pick one, or give its package name.'],
      [{ Apps: 'com.example.nots' }, 'Apps: no phone is known to have com.example.nots.'],
      [{ Apps: 'notes', 'The token lasts': '400d' }, 'The token lasts: give at most 366d.'],
      [{ 'The token lasts': '2 days', 'A session lasts': '5' }, 'A session lasts: give a time with its unit'],
      [
        { 'A session lasts': '', Phones: 'pixel' },
        'Phones: no phone that you can use has the id, kind or label “pixel”.',
      ],
    ];
    for (const [fields, message] of mistakes) {
      await fill(page, fields);
      await page.keyboard.press('Enter');
      await textOf(page.getByRole('alert')).toContain(message);
    }
    const subject = { desk: '.', phone: 'admin' }[size];
    await fill(page, { Agent: subject, Phones: '' });
    await press(button(page, 'mock-2'));
    await press(button(page, 'Bank'));
    await savePicture(page, 'mint-picker');
    await press(button(page, 'Mint'));

    const agent = clientFor(await mcpCredentials(page));
    expect(await agent.me()).toMatchObject({ id: subject, permissions: [] });
    const { session } = await agent.start({ launch: NOTES });
    expect(session).toMatchObject({ device_id: 'mock-2', caveats: { phone_allowed_apps: [NOTES, BANK] } });
    expect((await clientFor(owner).listTokens()).tokens).toHaveLength(1);

    await page.goBack();
    await page.keyboard.press('Escape');
    await page.locator('h1', { hasText: 'Sessions' }).waitFor();
    expect(await page.evaluate(() => dispatchEvent(new Event('beforeunload', { cancelable: true })))).toBe(false);
    expect(await region(page, 'Secret').isVisible()).toBe(true);
  });

  test('the second click of a double click presses nothing in what the first one opened', async () => {
    const { owner, tokenId } = await fabric.grant({ subject: 'kept' });
    const { page } = await signIn(owner.jwt, 'tokens', size);
    /** Presses `first`, then the spot where `second` appears. The dialog's clock is held, so the press is early on any machine. */
    async function pressTwice(first: string, second: string) {
      await button(page, first).click({ trial: true });
      const spot = await centreOf(button(page, first));
      await page.evaluate(() => Object.defineProperty(document, 'hidden', { value: true, configurable: true }));
      await pressAt(page, spot);
      await pressAt(page, await centreOf(button(page, second)));
      await page.evaluate(() => delete (document as any).hidden);
      await poll(page);
    }
    await pressTwice('Revoke the token of kept', 'Revoke');
    await press(button(page, 'Cancel'));
    expect((await admin.getToken(tokenId)).status).toBe('active');

    await press(button(page, 'Mint a token'));
    await fill(page, { Agent: 'twice', Apps: NOTES });
    await pressTwice('Mint', 'Done');
    await savePicture(page, 'minted');
    expect(await region(page, 'Secret').isVisible()).toBe(true);
  });

  test('cancelling a slow mint leaves no live token', async () => {
    const owner = await fabric.owner();
    const { page } = await signIn(owner.jwt, 'tokens', size);
    const nextMint = await holdCalls(page, 'POST', '/tokens');
    await mint(page, { Agent: 'slow', Apps: NOTES });
    const held = await nextMint();
    await press(button(page, 'Cancel'));
    await held.continue();
    await notice(page).toBe('Cancelled. The token had been minted, and is now revoked.');
    expect((await clientFor(owner).listTokens()).tokens).toMatchObject([{ status: 'revoked' }]);
  });
}
