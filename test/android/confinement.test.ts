import sharp from 'sharp';
import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, it } from 'vitest';
import { open, refusal, tap } from '../support/agent.js';
import { type Fabric, startFabric } from '../support/fabric.js';
import { type Enrolled, enrol } from './pool.js';
import {
  BANK,
  COUNTER,
  choiceFor,
  describeAndroid,
  MESSAGES,
  NOTES,
  PAIRS,
  rect,
  SETTINGS,
  SYSTEM_UI,
  windowSaying,
} from './rig.js';
import type { SimulatedPhone } from './simulator/index.js';
import type { SimWindow } from './simulator/state.js';

const SECRET = 'Your code is 493817';
const DENIED = '403 app_not_allowed';
const WHOLE = rect(0, 0, 1080, 2400);
// Over Notes' first button.
const TOP = rect(0, 100, 1080, 460);

/** Each route from an allowed app to another. The phones are dedicated, so no app is suspended and the checks stand alone. */
describeAndroid('confinement on Android', (rig) => {
  let fabric: Fabric;
  const phones: Record<string, Enrolled> = {};
  const owners: Record<string, Awaited<ReturnType<Fabric['owner']>>> = {};
  beforeAll(async () => {
    fabric = await startFabric({ devices: 0, env: { ANDROID_ADB_SERVER_PORT: String(rig.port) } });
    for (const { name, transport, profile } of PAIRS) {
      owners[name] = await fabric.owner();
      phones[name] = await enrol(fabric, await rig.simulateFor(transport, { profile }), {
        dedicated_to: owners[name].id,
        transport: choiceFor(transport),
      });
    }
    phones.wiped = await enrol(fabric, await rig.simulateFor('helper'));
  });
  afterAll(() => fabric?.close());

  describe.each(PAIRS)('on $name', ({ name, transport }) => {
    let sim: SimulatedPhone;
    let session: Awaited<ReturnType<typeof open>>;
    let answers: unknown[];
    const kept = async (call: ReturnType<Fabric['http']>) => {
      answers.push((await call).body);
      return call;
    };
    const act = (action: object) => kept(session.act({ ...action, observe: 'text' }));
    const observe = () => kept(session.observe('format=text&screenshot=true'));
    const inFront = () => sim.focusedWindow?.package;
    const afterTap = (window: SimWindow) => sim.once(/^input tap/, () => sim.extraWindows.push(window));

    beforeAll(async () => {
      const phone = phones[name];
      ({ sim } = phone);
      expect(await phone.becomes('free')).toMatchObject({ transport });
      const holder = await fabric.grant({
        owner: owners[name],
        permissions: ['phone.use', 'phone.persist', 'phone.intent'],
        caveats: { phone_allowed_apps: [NOTES, COUNTER] },
      });
      // The owner left the bank open, and had copied something from it.
      sim.clipboard = 'IBAN';
      sim.apply({ type: 'start', activity: { package: BANK, name: '' } });
      session = await open(fabric, holder, { state: 'persistent', device: phone.id });
    });
    beforeEach(async () => {
      sim.tidy();
      sim.apply({ type: 'start', activity: { package: NOTES, name: '' } });
      answers = [];
    });
    afterEach(() => expect(JSON.stringify(answers)).not.toContain('493817'));

    it('starts at home, with nothing to paste', () => {
      expect([session.started.screen, sim.clipboard]).toEqual(['home', '']);
    });

    it('takes no tap on the launcher, whose icons and widgets do not say what they open', async () => {
      await act({ type: 'home' });
      expect(refusal(await act(tap('Messages')))).toBe(DENIED);
      expect(refusal(await act({ type: 'tap', target: { x: 400, y: 330 } }))).toBe(DENIED);
      expect((await observe()).body).toMatchObject({
        screenshot_blocked: true,
        notice: expect.stringContaining('launch'),
      });
      expect(sim.touches).toEqual([]);
    });

    it.each([
      ['a share button', 'Share', MESSAGES],
      ['a link', 'Pay the invoice', BANK],
    ])('backs out of the app that %s opens, and audits it', async (_route, label, app) => {
      expect(refusal(await act(tap(label)))).toBe(DENIED);
      expect(inFront()).toBe(NOTES);
      expect((await session.trace()).slice(-2)).toMatchObject([
        { cost: 1 },
        { outcome: 'denied', detail: `app_not_allowed:${app}` },
      ]);
    });

    it.each([
      ['share sheet', 'com.android.intentresolver'],
      ['photo picker', 'com.android.providers.media.module'],
      ['installer', 'com.android.packageinstaller'],
      ['Settings', SETTINGS],
      ['assistant', 'com.google.android.googlequicksearchbox'],
    ])('backs out of the %s', async (_route, app) => {
      afterTap(windowSaying(SECRET, { package: app, type: 'SYSTEM_DIALOG', bounds: WHOLE, takesFocus: true }));
      expect(refusal(await act(tap('New note')))).toBe(DENIED);
      expect(inFront()).toBe(NOTES);
    });

    it('types nothing, and backs out, when the tap on a field opens another app', async () => {
      await act(tap('New note'));
      afterTap(windowSaying(SECRET, { package: MESSAGES, type: 'SYSTEM_DIALOG', bounds: WHOLE, takesFocus: true }));
      expect(refusal(await act({ type: 'type', target: { text: 'Title' }, text: 'opensesame' }))).toBe(DENIED);
      expect(inFront()).toBe(NOTES);
      expect(JSON.stringify([sim.machine, sim.commands])).not.toContain('opensesame');
    });

    it('resolves a URL or an intent first, and starts only the component that it checked', async () => {
      expect(refusal(await act({ type: 'open_url', url: 'smsto:55512' }))).toBe(DENIED);
      expect(refusal(await act({ type: 'intent', action: 'android.intent.action.SEND' }))).toBe(DENIED);
      expect(refusal(await act({ type: 'open_url', url: 'content://sms/inbox', package: NOTES }))).toBe(DENIED);
      expect(sim.ran('am start')).toEqual([]);
      expect((await act({ type: 'open_url', url: 'notes:all' })).status).toBe(200);
      expect(sim.ran('am start')[0]).toContain(`${NOTES}/${NOTES}.MainActivity`);
    });

    it('refuses the keys and edge swipes that open the shade, recents and the assistant, and the clipboard keys', async () => {
      for (const key of ['notification', 'app_switch', 'assist', 'paste', 'copy', 'settings']) {
        expect(refusal(await act({ type: 'key', key })), key).toBe('403 key_not_allowed');
      }
      for (const y of [2, 2398])
        expect(refusal(await act({ type: 'swipe', from: [540, y], to: [540, 1200] }))).toMatch(
          /app_not_allowed|element_covered/,
        );
      expect(sim.ran('input')).toEqual([]);
    });

    it.each([
      ['the shade', SYSTEM_UI, '2040'],
      ['a call or an alarm', 'com.android.dialer', 'SYSTEM_DIALOG'],
    ])('shows nothing of %s that came up by itself, and leaves it to the owner', async (_route, app, type) => {
      sim.extraWindows = [windowSaying(SECRET, { package: app, type, bounds: WHOLE, takesFocus: true })];
      expect(refusal(await observe())).toBe(DENIED);
      expect(refusal(await act(tap(SECRET.slice(0, 9))))).toBe(DENIED);
      expect(refusal(await act({ type: 'back' }))).toBe(DENIED);
      expect(inFront()).toBe(app);
    });

    it('goes home when back uncovers another app', async () => {
      sim.arrange(({ front, apps }) => {
        front.unshift(MESSAGES);
        apps[1].pages.push({ name: 'MainActivity', values: {}, scrollPx: 0 });
      });
      expect(refusal(await act({ type: 'back' }))).toBe(DENIED);
      expect(sim.screen.foreground.role).toBe('launcher');
    });

    it('reports a crash that uncovers another app, and shows nothing of that', async () => {
      sim.apply({ type: 'start', activity: { package: MESSAGES, name: '' } });
      sim.arrange(({ front, apps }) => {
        front.push(COUNTER);
        apps[3].pages.push({ name: 'MainActivity', values: {}, scrollPx: 0 });
      });
      sim.quirks.silentCrashes = true;
      expect(refusal(await act(tap('Crash')))).toBe('422 app_crashed');
      expect(inFront()).not.toBe(MESSAGES);
    });

    it.each<[string, Omit<SimWindow, 'title'>]>([
      ['a heads-up notification', { package: SYSTEM_UI, type: '2040', bounds: WHOLE, touchable: TOP }],
      ['a toast', { package: MESSAGES, type: 'TOAST', bounds: TOP }],
      ['an overlay', { package: MESSAGES, type: 'APPLICATION_OVERLAY', bounds: TOP }],
      ['picture-in-picture or split screen', { package: MESSAGES, type: 'BASE_APPLICATION', bounds: TOP }],
      ['an autofill list', { package: 'android', type: 'APPLICATION_ABOVE_SUB_PANEL', bounds: TOP }],
    ])('withholds %s, takes no picture of it, and sends no tap into it', async (_route, window) => {
      sim.extraWindows = [windowSaying(SECRET, window)];
      const { body } = await observe();
      expect(body).toMatchObject({ screenshot_blocked: true, tree: expect.stringContaining('Nothing here yet') });
      expect(refusal(await act({ type: 'tap', target: { x: 540, y: 300 } }))).toMatch(
        /app_not_allowed|element_covered/,
      );
      expect(refusal(await act(tap('New note')))).toMatch(/app_not_allowed|element_covered/);
      expect(refusal(await act({ type: 'wait', text: 'Your code', timeout: 0 }))).toBe('408 WaitTimeout');
      expect(sim.touches).toEqual([]);
    });

    it('takes no picture while another app is on a second display, and still taps', async () => {
      sim.extraWindows = [windowSaying(SECRET, { package: MESSAGES, type: 'PRESENTATION', bounds: WHOLE, display: 2 })];
      expect((await observe()).body.screenshot_blocked).toBe(true);
      expect((await act(tap('New note'))).status).toBe(200);
    });

    it('leaves a permission dialog open, and names phone.grant', async () => {
      await act({ type: 'launch', package: COUNTER });
      for (const answer of [await act(tap('Request permission')), await act(tap('Allow'))]) {
        expect(refusal(answer)).toBe('403 permission_denied');
        expect(answer.body.message).toContain('phone.grant');
      }
      expect(sim.screen.foreground.role).toBe('permission_dialog');
    });

    it('leaves the keyboard out of the tree, and masks it in pictures', async () => {
      await session.batch([tap('New note'), tap('Title')]);
      const { tree, screenshot } = (await observe()).body;
      expect(tree).not.toContain('space');
      const keys = sharp(Buffer.from(screenshot.data, 'base64')).extract({
        left: 10,
        top: 720,
        width: 400,
        height: 280,
      });
      expect((await sharp(await keys.toBuffer()).stats()).channels[0].stdev).toBeLessThan(1);
    });

    it('treats a focus that cannot be told as not allowed', async () => {
      sim.quirks.focusLines = ([window]) => [window, `  mFocusedApp=ActivityRecord{1 u0 ${BANK}/.Main t3}`];
      expect(refusal(await observe())).toBe(DENIED);
      expect(refusal(await act(tap('New note')))).toBe(DENIED);
      expect(sim.touches).toEqual([]);
    });
  });

  it('does not even start the other app on a phone that is enrolled for wiping', async () => {
    const { id, sim, becomes } = phones.wiped;
    await becomes('free');
    const holder = await fabric.grant({ caveats: { phone_allowed_apps: [NOTES] } });
    const session = await open(fabric, holder, { device: id, launch: NOTES });
    expect(refusal(await session.act(tap('Share')))).toBe(DENIED);
    expect([...sim.recents.values()]).toEqual([NOTES]);
    expect(await session.text()).toContain('New note');
  });
});
