import fc from 'fast-check';
import { expect, it } from 'vitest';
import { allowsApp, PERMISSIONS } from '../../core/caveats.js';
import { attenuateGrant, type Grant, mintGrant } from '../../core/grants.js';

const NOW = 1_000_000;
const parent = mintGrant(
  {
    subject: 'parent',
    permissions: ['phone.use', 'phone.install'],
    caveats: {
      phone_allowed_apps: ['a.one', 'a.two'],
      phone_max_actions: 10,
      phone_no_screenshot: true,
      phone_devices: ['lab'],
      phone_max_sessions: 2,
    },
    budget: 100,
    max_uses: 50,
    expires_in_seconds: 3600,
  },
  600,
  NOW,
);

it.each([
  ['permissions', { permissions: ['phone.use', 'phone.grant'] }],
  ['phone_allowed_apps', { caveats: { phone_allowed_apps: ['a.one', 'a.three'] } }],
  ['phone_allowed_apps', { caveats: { phone_allowed_apps: ['*'] } }],
  ['phone_max_actions', { caveats: { phone_max_actions: 11 } }],
  ['phone_no_screenshot', { caveats: { phone_no_screenshot: false } }],
  ['phone_ttl_seconds', { caveats: { phone_ttl_seconds: 601 } }],
  ['phone_devices', { caveats: { phone_devices: ['mock'] } }],
  ['phone_max_sessions', { caveats: { phone_max_sessions: 3 } }],
  ['budget', { budget: 101 }],
  ['max_uses', { max_uses: 51 }],
  ['expires_in_seconds', { expires_in_seconds: 3601 }],
])('refuses a child that is looser on %s', (axis, request: any) => {
  expect(() => attenuateGrant(parent, { subject: 'child', ...request }, NOW)).toThrow(
    expect.objectContaining({ code: 'looser_than_parent', details: expect.objectContaining({ axis }) }),
  );
});

it('inherits what is left out', () => {
  expect(attenuateGrant(parent, { subject: 'child' }, NOW)).toEqual(parent);
});

it("takes a new parent's own lifetime to mean as long as the parent, and an old one's as too long", () => {
  const request = { subject: 'child', expires_in_seconds: 3600 };
  expect(attenuateGrant(parent, request, NOW + 200).expiresAtMs).toBe(parent.expiresAtMs);
  expect(() => attenuateGrant(parent, request, NOW + 60_000)).toThrow('expires_in_seconds');
});

it("narrows a label to one of the label's phones", () => {
  const request = { subject: 'child', caveats: { phone_devices: ['mock-1'] } };
  expect(attenuateGrant(parent, request, NOW, ['mock-1']).caveats.phone_devices).toEqual(['mock-1']);
});

const APPS = ['a.one', 'a.two', 'a.three'];
const DEVICES = ['mock-1', 'mock-2', 'lab'];
const small = fc.integer({ min: 1, max: 6 });
const caveats = {
  phone_allowed_apps: fc.subarray([...APPS, '*']),
  phone_max_actions: small,
  phone_no_screenshot: fc.boolean(),
  phone_ttl_seconds: small,
  phone_devices: fc.subarray(DEVICES),
  phone_max_sessions: small,
};
const fields = {
  permissions: fc.subarray([...PERMISSIONS]),
  budget: small,
  max_uses: small,
  expires_in_seconds: small,
};
const roots = fc.record(
  { ...fields, caveats: fc.record(caveats, { requiredKeys: ['phone_allowed_apps'] }) },
  { requiredKeys: ['permissions', 'budget', 'caveats'] },
);
// One axis at a time, or nearly every request would be refused for some other one.
const changes = fc.oneof(
  ...Object.entries(fields).map(([name, value]) => fc.record({ [name]: value as any })),
  ...Object.entries(caveats).map(([name, value]) => fc.record({ caveats: fc.record({ [name]: value as any }) })),
);

/** Everything that a grant lets its holder do, spelled out without the rules under test. */
function powersOf({ permissions, caveats, budget, maxUses, expiresAtMs }: Grant): string[] {
  const upTo = (name: string, limit?: number | null) =>
    [1, 2, 3, 4, 5, 6, 7, 1e9].filter((amount) => amount <= (limit ?? Infinity)).map((amount) => `${name} ${amount}`);
  return [
    ...permissions,
    ...[...APPS, 'a.other'].filter((app) => allowsApp(caveats, app)),
    ...[...DEVICES, 'other'].filter((device) => caveats.phone_devices?.includes(device) ?? true),
    ...(caveats.phone_no_screenshot ? [] : ['screenshots']),
    ...upTo('actions', caveats.phone_max_actions),
    ...upTo('ttl', caveats.phone_ttl_seconds),
    ...upTo('sessions', caveats.phone_max_sessions),
    ...upTo('budget', budget),
    ...upTo('uses', maxUses),
    ...Array.from({ length: 100 }, (_, tenths) => NOW + tenths * 100)
      .filter((at) => at < expiresAtMs)
      .map((at) => `alive at ${at}`),
  ];
}

it('lets no chain of attenuations end up looser than any ancestor', () => {
  const counts = { accepted: 0, refused: 0 };
  fc.assert(
    fc.property(roots, fc.array(changes, { minLength: 1, maxLength: 30, size: 'max' }), (root, requests) => {
      const chain = [mintGrant({ subject: 'root', ...root } as any, 4, NOW)];
      for (const [step, request] of requests.entries()) {
        try {
          chain.push(attenuateGrant(chain.at(-1) as Grant, { subject: 'child', ...request }, NOW + step * 100));
          counts.accepted++;
        } catch (error: any) {
          expect(error.code).toBe('looser_than_parent');
          counts.refused++;
        }
      }
      const powers = chain.map((grant) => new Set(powersOf(grant)));
      return powers.every((own, depth) =>
        powers.slice(0, depth).every((above) => [...own].every((power) => above.has(power))),
      );
    }),
    { seed: 1, numRuns: 500 },
  );
  expect(Math.min(counts.accepted, counts.refused)).toBeGreaterThan(1000);
});
