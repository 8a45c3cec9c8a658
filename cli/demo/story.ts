import assert from 'node:assert/strict';
import { TWO_FACTOR_ACCOUNT } from '../../activities/devices/mock/apps/bank-sign-in.js';
import { type Action, type MintedToken, type Phone, PhoneFabric } from '../../client/index.js';
import { requestLines, summaryOf } from '../remote/request-text.js';
import { STEP_COLUMNS } from '../remote/sessions.js';
import { fields, table } from '../remote/table.js';
import { caveatFields } from '../remote/tokens.js';
import { act, narrate, refused, show, showScreen } from './narration.js';

const BANK = 'com.example.bank';
const BUDGET = 50;
const { username, password, totpKey } = TWO_FACTOR_ACCOUNT;

const tap = (text: string): Action => ({ type: 'tap', target: { text } });
const typeText = (field: string, text: string): Action => ({ type: 'type', target: { text: field }, text });
const typeSecret = (field: string, secret: string): Action => ({ type: 'type', target: { text: field }, secret });
const transfer = (to: string, amount: string) => [
  tap('Transfer'),
  typeText('Recipient', to),
  typeText('Amount', amount),
];

async function lend(owner: PhoneFabric): Promise<MintedToken> {
  narrate("1. An owner stores their bank's password and one-time-code key, and mints a token for an agent.");
  await owner.putSecret('bank-password', { value: password, apps: [BANK] });
  await owner.putSecret('bank-code', { totp: totpKey, apps: [BANK] });
  const token = await owner.mint({
    subject: 'agent',
    permissions: ['phone.use'],
    caveats: {
      phone_allowed_apps: [BANK],
      phone_secrets: ['bank-password', 'bank-code'],
      phone_confirm: [{ app: BANK, labels: ['Send'] }],
    },
    budget: BUDGET,
  });
  show(...fields({ ...caveatFields(token.caveats), budget: token.budget }));
  return token;
}

async function signIn(agent: PhoneFabric): Promise<Phone> {
  narrate('2. The agent leases a phone. It reads the screen as text; a number is something that it can act on.');
  const phone = await agent.start({ launch: BANK, observe: 'text' });
  showScreen(phone.session.observation?.tree);

  narrate('3. It types the password by name. Even "Show password" does not show it to the agent.');
  const steps = [typeText('Username', username), typeSecret('Password', 'bank-password'), tap('Show password')];
  const revealed = await act(phone, ...steps);
  assert(
    revealed.includes('Hide password') && !revealed.includes(password.slice(0, 4)),
    'The password should be hidden.',
  );
  assert.match(await act(phone, tap('Sign in'), typeSecret('One-time code', 'bank-code'), tap('Verify')), /\$1250\.00/);
  return phone;
}

async function heldAtSend(owner: PhoneFabric, phone: Phone) {
  const { details } = await refused(phone, tap('Send'), 'approval_pending');
  return owner.getRequest(String(details?.request_id));
}

async function pay(owner: PhoneFabric, phone: Phone): Promise<void> {
  narrate('4. It fills in a transfer, and is held at Send.');
  await act(phone, ...transfer('Plumber', '40'));
  const request = await heldAtSend(owner, phone);

  narrate('5. The owner sees what would be sent, and approves. The agent tries again, and the money moves.');
  show(...requestLines(request), '');
  await owner.approve(request.id);
  assert.match(await act(phone, tap('Send')), /\$1210\.00/);

  narrate('6. That approval is spent. A second transfer is held too, and the owner denies it.');
  await act(phone, ...transfer('Stranger', '1200'));
  const denied = await owner.deny((await heldAtSend(owner, phone)).id, { message: 'Only the plumber' });
  show(`The owner denies: ${summaryOf(denied)}`);
  await refused(phone, tap('Send'), 'approval_denied');
  await phone.act({ type: 'back' });
  const account = await act(phone, { type: 'back' });
  assert.deepEqual([/\$1210\.00/.test(account), account.match(/Sent \$/g)?.length], [true, 1]);
}

async function showAudit(admin: PhoneFabric, owner: PhoneFabric, phone: Phone, tokenId: string): Promise<void> {
  narrate('9. Every step is in the audit trail. A secret leaves its name, and other typing a length and a keyed hash.');
  const { actions } = await owner.trace(phone.id);
  const { AT, ACTOR, ...columns } = STEP_COLUMNS;
  show(...table(actions, columns));
  assert.equal(actions.filter((row) => row.detail === 'approved').length, 1, 'One step should have been approved.');
  for (const typed of [password, 'Plumber']) assert(!JSON.stringify(actions).includes(typed));

  const cost = actions.reduce((sum, row) => sum + row.cost, 0);
  const spent = BUDGET - (await owner.getToken(tokenId)).budget_remaining;
  assert.equal(cost, spent, "The trail's costs should add up to what the token spent.");
  const { ok, rows, problems } = await admin.verifyAudit();
  assert(ok, problems.join('\n'));
  show('', `The costs add up to ${cost}, and the token spent ${spent}. The hash chains hold over ${rows} rows.`);
}

/** Every line shown is a real answer, and anything that is not as narrated throws. */
export async function tellStory(url: string, adminJwt: string): Promise<void> {
  const admin = new PhoneFabric({ url, jwt: adminJwt });
  await admin.putPrincipal('owner', { permissions: ['phone.use', 'authz.delegate'] });
  const owner = admin.as(await admin.issueJwt('owner'));
  const token = await lend(owner);
  const phone = await signIn(owner.as(token));
  await pay(owner, phone);

  narrate('7. The agent tries Messages, which the token does not name.');
  await refused(phone, { type: 'launch', package: 'com.example.messages' }, 'app_not_allowed');

  narrate('8. The owner revokes the token. The session dies with it.');
  const revoked = await owner.revoke(token.id);
  show(JSON.stringify(revoked));
  assert.equal(revoked.sessions_ended, 1);
  await refused(phone, tap('Transfer'), 'session_ended');

  await showAudit(admin, owner, phone, token.id);
}
