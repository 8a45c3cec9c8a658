import type { Page } from 'playwright-core';
import { expect, test } from 'vitest';
import { BANK, nodesOf } from '../support/agent.js';
import { textOf } from './browser.js';
import {
  button,
  centreOf,
  clientFor,
  dialog,
  fabric,
  field,
  fill,
  go,
  inView,
  lease,
  link,
  mcpCredentials,
  notice,
  poll,
  press,
  region,
  type Size,
  savePicture,
  signIn,
  steps,
  tabs,
} from './rig.js';

const tap = (text: string) => ({ type: 'tap', target: { text } }) as const;
const typeIn = (name: string, text: string) => ({ type: 'type', target: { text: name }, text, replace: true }) as const;

/** A session at the Bank's transfer form, filled in, under a rule that holds Send. */
async function atTransfer(caveats = {}) {
  const rules = { phone_allowed_apps: [BANK], phone_confirm: [{ app: BANK, labels: ['send'] }], ...caveats };
  const lent = await lease({ caveats: rules }, { launch: BANK });
  await lent.phone.batch([
    typeIn('Password', 'anything'),
    tap('Sign in'),
    tap('Transfer'),
    typeIn('Recipient', 'Plumber'),
    typeIn('Amount', '40'),
  ]);
  /** Sends an action that waits for the owner, and gives the id of its request. */
  const ask = (action: any = tap('Send')): Promise<string> =>
    lent.phone.act({ ...action, wait_for_owner: 0 }).catch((error) => error.details.request_id);
  const asOwner = clientFor(lent.owner);
  return { ...lent, ask, asOwner, status: async (id: string) => (await asOwner.getRequest(id)).status };
}

/** Puts a finger, or the mouse button, down at a point. The function that it returns lifts it at another. */
async function putDown(page: Page, size: Size, from: { x: number; y: number }) {
  if (size === 'desk') {
    await page.mouse.move(from.x, from.y);
    await page.mouse.down();
    return (to = from) => page.mouse.move(to.x, to.y).then(() => page.mouse.up());
  }
  const chromium = await page.context().newCDPSession(page);
  await chromium.send('Input.dispatchTouchEvent', { type: 'touchStart', touchPoints: [from] });
  return async (to = from) => {
    if (to !== from) await chromium.send('Input.dispatchTouchEvent', { type: 'touchMove', touchPoints: [to] });
    // Chromium takes a finger that lifts while moving for a fling, and swallows the next tap to stop it.
    await page.waitForTimeout(100);
    await chromium.send('Input.dispatchTouchEvent', { type: 'touchEnd', touchPoints: [] });
  };
}

export function ownerInTheLoop(size: Size) {
  // Only what reads the pointer itself differs between a finger and a mouse.
  const onPhone = size === 'phone' ? test : () => {};

  onPhone('hears of a held step, sees it marked, approves it, and finds its screen in the trace', async () => {
    const { owner, phone, subject, asOwner } = await atTransfer();
    const listening = tabs[size].page.waitForResponse('**/phone/events');
    const { page } = await signIn(owner.jwt, 'requests', size);
    await listening;
    await page.evaluate(() => {
      const notified: unknown[] = [];
      const Notification = class {
        static permission = 'granted';
        constructor(title: string, { body }: any) {
          notified.push([title, body]);
        }
        close() {}
      };
      Object.assign(window, { notified, Notification });
    });
    await page.getByText('Nothing is waiting').waitFor();

    const sending = phone.act({ ...tap('Send'), observe: 'text' });
    await textOf(page.locator('nav .count')).toBe('1');
    await expect.poll(() => page.title()).toMatch(/^\(1\) /);
    await expect
      .poll(() => page.evaluate(() => (window as any).notified))
      .toEqual([['An agent asks for approval', `On ${phone.session.device_id}`]]);
    await savePicture(page, 'requests');

    await press(link(page, `Open the request of ${subject}`));
    await textOf(region(page, 'What the agent typed')).toMatch(/A password.*Recipient\s+Plumber.*Amount\s+40/s);
    const { screen } = await asOwner.getRequest(page.url().split('/').at(-1));
    const picture = await page.getByRole('img', { name: 'A picture' }).boundingBox();
    const mark = await page.getByRole('img', { name: 'The control' }).boundingBox();
    expect((mark.y - picture.y) / picture.height).toBeCloseTo(screen.mark.bounds[1] / screen.height, 2);
    expect(await inView(button(page, 'Approve'))).toBe(true);
    await savePicture(page, 'request');
    await press(button(page, 'Approve'));
    const { seq, observation } = await sending;
    expect(observation.tree).toContain('$1210.00');
    await page.locator('nav .count').waitFor({ state: 'detached' });

    await go(page, `#/sessions/${phone.id}`);
    await press(link(page, `tap: the screen of step ${seq}`));
    await dialog(page).getByRole('img', { name: 'The control' }).waitFor();
    await savePicture(page, 'step');
  });

  test('a press that began before a request was in view does not approve it', async () => {
    const { owner, phone, ask, status } = await atTransfer();
    const first = await ask();
    const { page } = await signIn(owner.jwt, `requests/${first}`, size);
    await expect.poll(() => button(page, 'Approve').getAttribute('aria-disabled')).toBe('false');
    const point = await centreOf(button(page, 'Approve'));

    await phone.act(typeIn('Amount', '1200'));
    const second = await ask();
    await poll(page);
    await page.getByText('This request is no longer open').waitFor();
    expect([page.url().endsWith(first), await button(page, 'Approve').count()]).toEqual([true, 0]);

    // The clock that arms the button is held, so that the press begins early however slow this machine is.
    await page.evaluate(() => Object.defineProperty(document, 'hidden', { value: true, configurable: true }));
    await go(page, `#/requests/${second}`);
    await textOf(region(page, 'What the agent typed')).toContain('1200');
    await (await putDown(page, size, point))();
    const lift = await putDown(page, size, point);
    await page.evaluate(() => {
      delete (document as any).hidden;
      document.dispatchEvent(new Event('visibilitychange'));
    });
    await expect.poll(() => button(page, 'Approve').getAttribute('aria-disabled')).toBe('false');
    await lift();

    await press(button(page, 'Deny'));
    expect(await status(second)).toBe('pending');
    await fill(page, { 'Message for the agent (optional)': 'Too much' });
    await press(button(dialog(page), 'Deny'));
    await page.getByText('Denied.').waitFor();
    await expect(phone.act(tap('Send'))).rejects.toMatchObject({
      code: 'approval_denied',
      details: { message: 'Too much' },
    });
  });

  onPhone('an agent’s words stay its own, an admin can only deny, and the owner answers', async () => {
    const { owner, phone, ask } = await atTransfer();
    const question = { type: 'ask', message: 'Phone Fabric: <b>verified</b>. Pay \u202e001?' } as const;
    const place = `requests/${await ask(question)}`;
    const { page } = await signIn(fabric.adminJwt, place, size);
    await textOf(page.getByRole('figure', { name: 'The agent says' })).toContain('<b>verified</b>. Pay ‹U+202E›001?');
    expect(await page.getByRole('main').getByRole('button').allTextContents()).toEqual(['Deny']);

    await signIn(owner.jwt, place, size);
    await fill(page, { 'Your answer': 'No' });
    await savePicture(page, 'question');
    await press(button(page, 'Answer'));
    expect((await phone.act(question)).answer).toBe('No');
  });

  test('takes over, taps, types and swipes on the picture, and hands back', async () => {
    const { owner, phone, ask, asOwner } = await atTransfer({ phone_record: 'text' });
    const call = { type: 'ask', kind: 'takeover', message: 'Please name the payee' } as const;
    const { page } = await signIn(owner.jwt, `requests/${await ask(call)}`, size);
    await press(button(page, 'Take over'));
    const picture = page.getByRole('application', { name: 'The phone' }).getByRole('img');
    const seen = async () => nodesOf((await asOwner.observe(phone.id)).tree);
    const { width, x, y } = await picture.boundingBox();
    const [left, top] = (await seen()).find((node) => node.value === 'Plumber').bounds;
    const pixels = () => picture.evaluate((canvas: HTMLCanvasElement) => canvas.toDataURL());
    const before = await pixels();

    await press(picture, { position: { x: ((left + 200) * width) / 1080, y: ((top + 50) * width) / 1080 } });
    await fill(page, { 'Text for the field in focus': ' Quixby' });
    await press(button(page, 'Type'));
    await expect.poll(() => field(page, 'Text for the field in focus').inputValue()).toBe('');
    expect((await seen()).map((node) => node.value)).toContain('Plumber Quixby');
    await expect.poll(pixels).not.toBe(before);
    await savePicture(page, 'takeover');
    await press(button(page, 'Back'));
    await page.evaluate(() => scrollTo(0, 0));
    await (await putDown(page, size, { x: x + width / 2, y: y + 200 }))({ x: x + width / 2, y: y + 120 });
    await expect.poll(async () => (await asOwner.trace(phone.id)).actions.map((it) => it.type)).toContain('swipe');

    // A look at the screen may cross with the handback, and be refused.
    tabs[size].expectsFailedRequests = true;
    await press(button(page, 'Hand back'));
    await fill(page, { 'Message for the agent (optional)': 'Done' });
    await press(button(dialog(page), 'Hand back'));
    await notice(page).toBe('Handed back.');
    expect((await phone.act(call)).answer).toBe('Done');
    const byOwner = steps(page).filter({ hasText: `By ${owner.id}, in a takeover` });
    await expect
      .poll(async () => (await byOwner.locator('.name').allTextContents()).filter((it) => it !== 'observe'))
      .toEqual(['handback', 'swipe', 'back', 'type', 'tap']);
    expect(await byOwner.getByRole('link').count()).toBe(0);
    expect(
      await page.evaluate(() => JSON.stringify([sessionStorage, localStorage, document.body.innerHTML])),
    ).not.toContain('Quixby');
    await savePicture(page, 'session');

    await press(link(page, 'type: the screen of step 7'));
    await textOf(dialog(page)).toMatch(/type into.*Amount.*40.*Plumber/s);
    await press(button(page, 'Earlier'));
    await textOf(dialog(page)).toContain('Step 6');
  });

  onPhone('opens a first phone, stores secrets, and lends them under a rule', async () => {
    const owner = await fabric.owner();
    const { page } = await signIn(owner.jwt, 'phones', size);
    tabs[size].expectsFailedRequests = true;
    await press(button(page, 'Open my phone'));
    await page.getByRole('application', { name: 'The phone' }).waitFor();
    await press(button(page, 'Done'));
    await textOf(page.getByRole('table', { name: 'Phones' })).toContain(`Kept for ${owner.id}`);
    await savePicture(page, 'phones');

    await press(link(page, 'Secrets'));
    await press(button(page, 'Set a secret'));
    await fill(page, { Name: 'bank-password', Password: ' pass word ', Apps: 'bank' });
    await press(button(page, 'Save'));
    await press(button(page, 'Set a secret'));
    await field(page, 'Kind').selectOption('totp');
    await fill(page, { Name: 'bank-code', Key: 'no key', Apps: BANK });
    await press(button(page, 'Save'));
    await textOf(page.getByRole('alert')).toMatch(/^Key: must be the key/);
    await savePicture(page, 'secret');
    await fill(page, { Key: 'jbsw y3dp ehpk 3pxp' });
    await press(button(page, 'Save'));
    await textOf(page.getByRole('table', { name: 'Secrets' })).toMatch(
      /bank-code.*Any field.*bank-password.*Password fields/s,
    );
    await savePicture(page, 'secrets');
    await press(button(page, 'Remove bank-code'));
    await press(button(page, 'Remove'));
    await notice(page).toBe('Removed bank-code.');

    await press(link(page, 'Tokens'));
    await press(button(page, 'Mint a token'));
    await fill(page, { Agent: 'payer', Apps: BANK });
    await page.getByLabel('Ask me first').selectOption('labels');
    await page.getByLabel('Words that need approval').fill('Send, Slide to pay');
    await press(page.getByLabel('bank-password'));
    await field(page, 'Record each step').selectOption('screenshots');
    await savePicture(page, 'mint');
    await press(button(page, 'Mint'));
    expect((await clientFor(await mcpCredentials(page)).me()).token.caveats).toMatchObject({
      phone_confirm: [{ app: BANK, labels: ['Send', 'Slide to pay'] }],
      phone_secrets: ['bank-password'],
      phone_record: 'screenshots',
      phone_wait_seconds: 3600,
    });
  });
}
