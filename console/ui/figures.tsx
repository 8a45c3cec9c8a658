import type { ComponentChildren } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { formatDuration } from '../../core/duration.js';
import { number, secondsBetween } from '../lib/format.js';

const LOW_SHARE = 0.15;
const JUST_NOW_SECONDS = 3;

const TONES: Record<string, string> = {
  active: 'good',
  free: 'good',
  kept: 'info',
  leased: 'info',
  pending: 'info',
  approved: 'good',
  used: 'good',
  answered: 'good',
  suspended: 'bad',
  cleaning: 'warn',
  exhausted: 'warn',
  error: 'warn',
  offline: 'warn',
  revoked: 'bad',
  killed: 'bad',
  denied: 'bad',
  quarantined: 'bad',
};

export function Status({ of }: { of: string }) {
  return <span class={`status ${TONES[of] ?? ''}`}>{of}</span>;
}

/** What is left of an allowance, over a bar that empties. */
export function Gauge({ left, of, children }: { left: number; of: number; children?: ComponentChildren }) {
  const share = of > 0 ? Math.min(1, Math.max(0, left / of)) : 0;
  return (
    <span class={share <= LOW_SHARE ? 'gauge low' : 'gauge'}>
      <span>
        {children ?? (
          <>
            {number(left)} <small>of {number(of)}</small>
          </>
        )}
      </span>
      <span class="track">
        <span style={{ width: `${share * 100}%` }} />
      </span>
    </span>
  );
}

function useNow(): number {
  const [now, setNow] = useState(Date.now);
  useEffect(() => {
    // On the second, so that every countdown on the page changes in the same frame.
    const timer = setTimeout(() => setNow(Date.now()), 1000 - (now % 1000));
    return () => clearTimeout(timer);
  }, [now]);
  return now;
}

export function Ago({ time }: { time: string }) {
  const seconds = -secondsBetween(useNow(), time);
  return <>{seconds < JUST_NOW_SECONDS ? 'just now' : `${formatDuration(seconds)} ago`}</>;
}

export function Countdown({ from, to }: { from: string; to: string }) {
  const now = useNow();
  const total = secondsBetween(from, to);
  const left = Math.min(total, secondsBetween(now, to));
  return (
    <Gauge left={left} of={total}>
      {formatDuration(left)}
    </Gauge>
  );
}

/** Labelled values. One that is null, undefined or false is left out. */
export function Facts({ look, of }: { look: 'tiles' | 'facts'; of: Record<string, ComponentChildren> }) {
  return (
    <dl class={look}>
      {Object.entries(of)
        .filter(([, value]) => (value ?? false) !== false)
        .map(([label, value]) => (
          <div key={label}>
            <dt>{label}</dt>
            <dd>{value}</dd>
          </div>
        ))}
    </dl>
  );
}
