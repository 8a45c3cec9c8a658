import { useEffect, useState } from 'preact/hooks';

/**
 * When `subject` had been in view for `waitMs`, on the clock of an event's `timeStamp`, or undefined until then. A press
 * that began earlier was aimed at something else. The wait starts again whenever the tab comes back into view.
 */
export function useSettledAt(subject: unknown, waitMs: number): number | undefined {
  const [settled, setSettled] = useState<{ subject: unknown; at: number }>();
  useEffect(() => {
    let timer: number | undefined;
    const restart = () => {
      clearTimeout(timer);
      setSettled(undefined);
      if (!document.hidden) timer = setTimeout(() => setSettled({ subject, at: performance.now() }), waitMs);
    };
    restart();
    document.addEventListener('visibilitychange', restart);
    return () => {
      clearTimeout(timer);
      document.removeEventListener('visibilitychange', restart);
    };
  }, [subject, waitMs]);
  return settled && settled.subject === subject ? settled.at : undefined;
}

let lastPressAt = 0;
addEventListener('pointerdown', (event) => (lastPressAt = event.timeStamp), { capture: true });

/** When the press that ended in this click began. A click by keyboard has no press before it. */
export const pressedAt = (click: MouseEvent) => (click.detail === 0 ? click.timeStamp : lastPressAt);
