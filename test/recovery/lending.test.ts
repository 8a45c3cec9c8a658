import { expect, onTestFinished, test } from 'vitest';
import { TWO_FACTOR_ACCOUNT } from '../../activities/devices/mock/apps/bank-sign-in.js';
import { PhoneFabric } from '../../client/index.js';
import { startCluster } from '../chaos/cluster.js';
import { openTab, textOf } from '../console/browser.js';
import { connected, overStdio } from '../mcp/support.js';
import { BANK, nodesOf, tap } from '../support/agent.js';
import { chromiumPath, launchChromium } from '../support/chromium.js';

const TIMEOUT_MS = 240_000;
const SCREEN_WIDTH = 1080;

const into = (target: string, what: object) => ({ type: 'type', target, ...what });

test.skipIf(!chromiumPath)(
  'an agent signs in with secrets, is held at Send through a crash of everything, pays once, and lets its owner take over',
  { timeout: TIMEOUT_MS },
  async () => {
    const cluster = await startCluster({ hosts: { home: 1 }, phonesAHost: 1, apiCount: 1 });
    onTestFinished(() => cluster.close());
    const { url } = cluster.apis[0];
    const phone_confirm = [{ app: BANK, labels: ['Send'] }];
    const caveats = { phone_allowed_apps: [BANK], phone_confirm, phone_secrets: ['password', 'code'] };
    const grant = await cluster.grant({ caveats });
    const owner = new PhoneFabric({ url, jwt: grant.owner.jwt });
    const { username, password, totpKey } = TWO_FACTOR_ACCOUNT;
    await owner.putSecret('password', { value: password, apps: [BANK] });
    await owner.putSecret('code', { totp: totpKey, apps: [BANK] });
    const pending = async () => (await owner.listRequests({ status: 'pending' })).requests;

    const agent = await connected(overStdio(url, grant));
    const heard: string[] = [];
    async function call(tool: string, args: object) {
      const answer = await agent.call(tool, args);
      heard.push(answer.text);
      return answer;
    }
    const steps = [
      { type: 'launch', package: BANK },
      ...[into('Username', { text: username }), into('Password', { secret: 'password' }), tap('Show password')],
      ...[tap('Sign in'), into('One-time code', { secret: 'code' }), tap('Verify'), tap('Transfer')],
      ...[into('Recipient', { text: 'Plumber' }), into('Amount', { text: '40' })],
    ];
    for (const step of steps) expect((await call('phone_act', step)).error).toBeUndefined();

    /** A tool gives up its wait after a while, and a model then calls it again as the answer advises. */
    async function untilDecided(tool: string, args: object) {
      for (;;) {
        const answer = await call(tool, args);
        if (!['approval_pending', 'unavailable', 'owner_in_control'].includes(answer.error?.error)) return answer;
      }
    }
    const sending = untilDecided('phone_act', tap('Send'));
    await expect.poll(pending).toHaveLength(1);
    const [request] = await pending();

    const processes = [...cluster.roles, cluster.servers.temporal, cluster.servers.postgres];
    await Promise.all(processes.map((it) => it.kill()));
    const [browser] = await Promise.all([launchChromium(), ...processes.map((it) => it.start())]);
    onTestFinished(() => browser.close());

    const { page } = await openTab(browser, `${url}/console#jwt=${grant.owner.jwt}`);
    const button = (name: string) => page.getByRole('button', { name, exact: true });
    async function openRequest() {
      await page.getByRole('navigation').getByRole('link', { name: 'Requests' }).click();
      await page
        .getByRole('link', { name: `Open the request of ${grant.subject}` })
        .first()
        .click();
    }
    await openRequest();
    await textOf(page.getByRole('region', { name: 'What the agent typed' })).toMatch(/Plumber.*Amount\s+40/s);
    expect(page.url()).toContain(request.id);
    await button('Approve').click();
    expect((await sending).text).toContain('Balance: $1210.00');

    const asking = untilDecided('phone_ask', { kind: 'takeover', message: 'Please open the next transfer' });
    await expect.poll(pending).toHaveLength(1);
    await openRequest();
    await button('Take over').click();
    const picture = page.getByRole('application', { name: 'The phone' }).getByRole('img');
    await picture.click({ trial: true });
    const ownersView = async () => nodesOf((await owner.observe(request.session_id)).tree);
    const [left, top] = (await ownersView()).find(({ text }) => text === 'Transfer').bounds;
    const scale = (await picture.boundingBox()).width / SCREEN_WIDTH;
    await picture.click({ position: { x: scale * (left + 200), y: scale * (top + 70) } });
    await expect.poll(async () => (await ownersView()).map(({ text }) => text)).toContain('New transfer');
    await button('Hand back').click();
    await page.getByRole('dialog').getByRole('button', { name: 'Hand back' }).click();
    expect((await asking).text).toContain('New transfer');

    expect(await cluster.db.query(`SELECT FROM mock_journal WHERE label = 'Send'`)).toHaveLength(1);
    expect((await call('phone_act', { type: 'back' })).text.match(/Sent \$.*/g)).toHaveLength(1);
    expect(heard.join()).not.toContain(password.slice(0, 4));
    expect((await owner.listSessions()).sessions).toHaveLength(1);
  },
);
