import assert from 'node:assert/strict';
import { type Action, ApiError, type ErrorCode, type Phone, PhoneFabric } from '../../client/index.js';
import { harmless } from '../remote/output.js';
import { STEP_COLUMNS } from '../remote/sessions.js';
import { table } from '../remote/table.js';

const NOTES = 'com.example.notes';
const BANK = 'com.example.bank';
const BUDGET = 50;

const narrate = (text: string) => console.log(`\n${text}`);
const show = (...lines: string[]) => console.log(lines.map((line) => `    ${harmless(line)}`.trimEnd()).join('\n'));

function showScreen(tree: unknown): string {
  assert.equal(typeof tree, 'string', 'The screen was not returned.');
  const screen = String(tree);
  show(...screen.split('\n').map((line) => `│ ${line}`));
  return screen;
}

async function act(phone: Phone, action: Action): Promise<string> {
  show(`→ ${JSON.stringify(action)}`);
  return showScreen((await phone.act({ ...action, observe: 'text' })).observation?.tree);
}

async function refused(phone: Phone, action: Action, code: ErrorCode): Promise<ApiError> {
  show(`→ ${JSON.stringify(action)}`);
  const error = await phone.act(action).catch((thrown: unknown) => thrown);
  assert(error instanceof ApiError, `Expected ${code}, but the ${action.type} was not refused.`);
  show(`✗ ${error.status} ${error.code}: ${error.message}`);
  assert.equal(error.code, code);
  return error;
}

async function writeNote(agent: PhoneFabric): Promise<Phone> {
  narrate('2. The agent leases a phone. It reads the screen as text; a number is something that it can act on.');
  const phone = await agent.start({ launch: NOTES, observe: 'text' });
  show(`session ${phone.id} on ${phone.session.device_id}`);
  const ref = /^(\d+) New note/m.exec(showScreen(phone.session.observation?.tree))?.[1];
  assert(ref, 'Notes has no "New note" button.');

  narrate('3. It writes a note, by number or by label. Each answer carries the next screen.');
  await act(phone, { type: 'tap', target: Number(ref) });
  await act(phone, { type: 'type', target: { text: 'Title' }, text: 'Buy oat milk' });
  assert.match(await act(phone, { type: 'tap', target: { text: 'Save' } }), /Buy oat milk/);
  return phone;
}

async function showAudit(admin: PhoneFabric, owner: PhoneFabric, phone: Phone, tokenId: string): Promise<void> {
  narrate('7. Every step is in the audit trail, refusals included. Typing leaves only a length and a keyed hash.');
  const { actions } = await owner.trace(phone.id);
  const { AT, ...columns } = STEP_COLUMNS;
  show(...table(actions, columns));
  assert.equal(actions.filter((row) => row.outcome === 'denied').length, 2, 'The trail should hold both refusals.');
  assert.doesNotMatch(JSON.stringify(actions.filter((row) => row.type === 'type')), /oat milk/);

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
  const owner = new PhoneFabric({ url, ...(await admin.issueJwt('owner')) });

  narrate(`1. An owner mints a token for an agent: Notes only, ${BUDGET} steps, five minutes a session.`);
  const { id, token, jwt, caveats, budget } = await owner.mint({
    subject: 'agent',
    permissions: ['phone.use'],
    caveats: { phone_allowed_apps: [NOTES], phone_ttl_seconds: 300 },
    budget: BUDGET,
  });
  show(`token ${id}`, JSON.stringify({ caveats, budget }));

  assert(jwt, 'The token came without a JWT.');
  const phone = await writeNote(new PhoneFabric({ url, jwt, token }));

  narrate('4. It tries the bank, which the token does not name.');
  await refused(phone, { type: 'launch', package: BANK }, 'app_not_allowed');

  narrate('5. It taps Share, which leads into Messages. It is backed out, and sees nothing of that app.');
  const trespass = await refused(phone, { type: 'tap', target: { text: 'Share' } }, 'app_not_allowed');
  const after = await phone.observe({ format: 'text' });
  showScreen(after.tree);
  assert.equal(after.package, NOTES);
  assert.doesNotMatch(JSON.stringify([trespass.body, after]), /Your code is/);

  narrate('6. The owner revokes the token. The session dies with it.');
  const revoked = await owner.revoke(id);
  show(JSON.stringify(revoked));
  assert.equal(revoked.sessions_ended, 1);
  await refused(phone, { type: 'tap', target: { text: 'New note' } }, 'session_ended');

  await showAudit(admin, owner, phone, id);
}
