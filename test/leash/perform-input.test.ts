import { expect, it } from 'vitest';
import { performInput } from '../../activities/confinement/perform-input.js';
import { FabricError } from '../../core/errors.js';

const inApp = (name: string) => ({ package: name, screen: 'Main', role: 'app' }) as const;
const HOME = { package: 'a.launcher', screen: 'home', role: 'launcher' };
const at = { x: 1, y: 1 };
const fences: any = { admitted: {}, fresh: () => ({}) };
const on = (phone: object): any => ({ phone, session: { caveats: { phone_allowed_apps: ['a.notes'] } } });
const failing = (code) => () => Promise.reject(new FabricError(code, 'No.'));

it('never says that nothing ran when the phone drops out after taking an input', async () => {
  const phone = { perform: async () => HOME, takeCrash: failing('device_offline') };
  await expect(
    performInput(on(phone), { input: { type: 'tap', at }, before: inApp('a.notes') }, fences),
  ).rejects.toMatchObject({
    code: 'outcome_unknown',
  });
});

it("backs out and reports the entry when a field's focusing tap opens a forbidden app", async () => {
  const sent: string[] = [];
  const phone = {
    perform: (input) => (sent.push(input.key ?? input.type) === 1 ? failing('device_error')() : inApp('a.notes')),
    foreground: async () => inApp('a.bank'),
    takeCrash: async () => null,
  };
  const typing = { type: 'type', at, focused: false, text: 'x', replace: false, submit: false } as const;
  expect(await performInput(on(phone), { input: typing, before: inApp('a.notes') }, fences)).toMatchObject({
    into: 'a.bank',
  });
  expect(sent).toEqual(['type', 'back']);
});
