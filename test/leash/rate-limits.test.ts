import { afterEach, beforeEach, expect, it, vi } from 'vitest';
import { type Account, type CallKind, RateLimits } from '../../api/rate-limits.js';

// The clock stands still, so every call falls in the same second.
beforeEach(() => void vi.useFakeTimers({ toFake: ['Date', 'setTimeout', 'clearTimeout'] }));
afterEach(() => void vi.useRealTimers());

async function served(limits: RateLimits, account: Account, calls: number, kind: CallKind = 'call') {
  const answers = await Promise.allSettled(Array.from({ length: calls }, () => limits.count(account, kind)));
  return answers.filter(({ status }) => status === 'fulfilled').length;
}

it("counts an agent by its tree and its owner, and leaves the owner's own allowance and all brakes alone", async () => {
  const limits = new RateLimits(5);
  const tree = (rootId: string, owner = 'alice') => ({ owner, rootId });
  expect(await served(limits, tree('flooding'), 50)).toBe(5);
  expect(await served(limits, tree('second'), 50)).toBe(5);
  expect(await served(limits, tree('third'), 50)).toBe(0);
  expect(await served(limits, tree('elsewhere', 'bob'), 50)).toBe(5);
  expect(await served(limits, { principal: 'alice' }, 50)).toBe(5);
  expect(await served(limits, tree('flooding'), 1050, 'brake revoke')).toBe(1000);
  expect(await served(limits, { principal: 'alice' }, 50, 'brake revoke')).toBe(50);
});

it("refuses an account's calls past those that may wait, and no one else's", async () => {
  const limits = new RateLimits(5);
  let release = () => {};
  const held = new Promise<void>((resolve) => (release = resolve));
  const call = (principal: string, work = () => held) => limits.inTurn({ principal }, 'brake halt', work);
  const waiting = Array.from({ length: 1025 }, () => call('alice'));
  await expect(call('alice')).rejects.toMatchObject({ code: 'rate_limited' });
  await call('bob', async () => {});
  release();
  await Promise.all([...waiting, call('bob')]);
  await call('alice');
});
