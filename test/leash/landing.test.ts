import { expect, it } from 'vitest';
import { perform } from '../../activities/step/landing.js';
import { FabricError } from '../../core/errors.js';

const inApp = (name: string) => ({ package: name, screen: 'Main', role: 'app' }) as const;
const HOME = { package: 'a.launcher', screen: 'home', role: 'launcher' };
const at = { x: 1, y: 1 };
const fences: any = { admitted: {}, fresh: () => ({}) };
const on = (phone: object): any => ({ phone, lease: { caveats: { phone_allowed_apps: ['a.notes'] } } });
const failing = (code) => () => Promise.reject(new FabricError(code, 'No.'));

it('never says that nothing ran when the phone drops out after taking an input', async () => {
  const phone = { perform: async () => HOME, takeCrash: failing('device_offline') };
  await expect(perform(on(phone), { type: 'tap', at }, inApp('a.notes'), fences)).rejects.toMatchObject({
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
  expect(await perform(on(phone), typing, inApp('a.notes'), fences)).toMatchObject({ into: 'a.bank' });
  expect(sent).toEqual(['type', 'back']);
});
