import { expect, test } from 'vitest';
import { BANK, NOTES } from '../support/agent.js';
import { textOf } from './browser.js';
import { button, clientFor, fabric, inView, lease, link, press, type Size, savePicture, signIn, steps } from './rig.js';

/** One owner's past, made once for both sizes: a long session with an early denial, a short one, and 52 idle tokens. */
async function makePast() {
  const long = await lease({ subject: 'Émile-Scribe', caveats: { phone_allowed_apps: [NOTES] } });
  await long.phone.act({ type: 'launch', package: BANK }).catch(() => {});
  for (let batch = 0; batch < 5; batch++) await long.phone.batch(Array(42).fill({ type: 'home' }));
  const short = await lease({ owner: long.owner, subject: 'runner' });
  await Promise.all([long.phone.end(), short.phone.end()]);
  const grant = { permissions: [], caveats: { phone_allowed_apps: [] }, budget: 1 };
  for (let index = 0; index < 52; index++) await clientFor(long.owner).mint({ ...grant, subject: `bot-${index}` });
  return { owner: long.owner, long: long.phone, short: short.phone };
}
let past: ReturnType<typeof makePast> | undefined;
const thePast = () => (past ??= makePast());

export function finding(size: Size) {
  test('sessions are found by part of a name, a short id, a denial, an app or a time', async () => {
    const { owner, short } = await thePast();
    const { page } = await signIn(owner.jwt, undefined, size);
    const agents = () => expect.poll(() => page.locator('tbody a.name').allTextContents());
    const search = page.getByRole('searchbox');

    await search.fill('éMILE scr');
    await press(link(page, 'ended'));
    await agents().toEqual(['Émile-Scribe']);
    expect(page.url()).toMatch(/q=%C3%A9MILE\+scr&status=ended$/);
    await search.fill(short.id.slice(0, 8));
    await agents().toEqual(['runner']);
    await textOf(page.locator('tbody')).toMatch(new RegExp(`${short.id.slice(0, 8)} · \\w{3} \\d+, \\d{4}`));
    await search.fill('%');
    await page.getByText('None matches').waitFor();
    await search.fill('');
    await agents().toHaveLength(2);

    await press(button(page, 'More filters'));
    await press(page.getByLabel('With denials'));
    await agents().toEqual(['Émile-Scribe']);
    await press(page.getByLabel('With denials'));
    await page.getByLabel('Started after').fill('2100-01-01T00:00');
    await page.getByText('None matches').waitFor();
    await page.getByLabel('Started after').fill('2001-01-01T00:00');
    await agents().toHaveLength(2);
    await page.getByLabel('Used the app').selectOption(BANK);
    await agents().toEqual(['Émile-Scribe']);
    await savePicture(page, 'filters');
  });

  test('every denial is listed, however old, and leads to its place in the trace', async () => {
    const { owner, long } = await thePast();
    const { page } = await signIn(owner.jwt, `sessions/${long.id}`, size);
    const seqs = () => expect.poll(async () => (await steps(page).locator('.seq').allTextContents()).map(Number));
    const downFrom = (newest: number, length: number) => Array.from({ length }, (_, index) => newest - index);
    await seqs().toEqual(downFrom(213, 200));
    await press(button(page, 'Show earlier'));
    await seqs().toEqual(downFrom(213, 213));

    await press(page.getByLabel('Denials only'));
    await seqs().toEqual([3]);
    await press(link(page, 'Step 3 in its place'));
    await seqs().toEqual(downFrom(8, 8));
    await expect.poll(() => inView(page.locator('tr.denied.marked'))).toBe(true);
    await savePicture(page, 'denial');
  });

  test('the page of a list is in the address, so Back and a reload keep it', async () => {
    const { page } = await signIn((await thePast()).owner.jwt, 'tokens?q=BOT-', size);
    const names = () => expect.poll(() => page.locator('.token .name').allTextContents());
    await names().toHaveLength(50);
    await press(button(page, 'Next'));
    await names().toEqual(['bot-1', 'bot-0']);
    await press(link(page, 'Secrets'));
    await page.goBack();
    await page.reload();
    await names().toEqual(['bot-1', 'bot-0']);
    await press(button(page, 'Previous'));
    await names().toContain('bot-51');
  });

  test('findings are counted and dated, and lead to their rows', async () => {
    const { long } = await thePast();
    // A finding for each of the session's settled steps, and then one for the first record of authority.
    const tamper = (from: string, to: string, steps: string) =>
      fabric.db.transaction(async (tx) => {
        tx.send('SET LOCAL session_replication_role = replica');
        tx.send(`UPDATE audit SET cost = cost ${to} WHERE session_id = $1 AND seq ${steps} AND NOT settles`, [long.id]);
        await tx.query(`UPDATE authority SET at = at ${from} WHERE id = 1`);
      });
    const { page } = await signIn(fabric.adminJwt, 'authority', size);
    const verify = () => press(button(page, 'Verify the audit trail'));

    await tamper(`+ interval '1 s'`, '+ 1', '= 50');
    await verify();
    await textOf(page.locator('.note')).toMatch(/with 2 findings\. Checked .*\d\d:\d\d:\d\d\..*seq 50.*Dated/s);
    await press(page.getByRole('link', { name: 'authority record 1:' }));
    await textOf(page.locator('tr.marked')).toMatch(/Record 1\b/);
    await savePicture(page, 'findings');

    await tamper(`- interval '1 s'`, '+ 1', '> 50');
    await verify();
    await textOf(page.locator('.note')).toMatch(/with 164 findings\..*These are the first 100\./s);
    await press(page.getByRole('link', { name: 'seq 50:' }));
    await textOf(page.locator('tr.marked .seq')).toBe('50');
    await tamper('', '- 1', '>= 50');
  });
}
