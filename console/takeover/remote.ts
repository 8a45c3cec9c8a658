import pLimit from 'p-limit';
import { useEffect, useMemo, useState } from 'preact/hooks';
import type { Action, PhoneFabric } from '../../client/index.js';
import { explain } from '../lib/api.js';
import type { Screenshot } from '../screen/picture.js';

const PICTURE_SIDE = 1024;
// Each look is a row in the trail. They come quickly after an input, while the app reacts, and then slow down.
const FIRST_PAUSE_MS = 300;
const LONGEST_PAUSE_MS = 2500;

interface View {
  picture?: Screenshot;
  /** Why there is no fresh picture. */
  lookProblem?: string;
  /** Why the latest input was not made. */
  inputProblem?: string;
}

/** A phone that its owner has taken over: its latest picture, and a way to send it input. Both stay in memory only. */
export function useRemote(api: PhoneFabric, id: string) {
  const [view, setView] = useState<View>({});
  const remote = useMemo(
    () => connectRemote(api, id, (change) => setView((old) => ({ ...old, ...change }))),
    [api, id],
  );
  useEffect(() => remote.start(), [remote]);
  return { ...view, send: remote.send };
}

function connectRemote(api: PhoneFabric, id: string, update: (change: View) => void) {
  const inOrder = pLimit(1);
  let timer: number | undefined;
  let pauseMs = FIRST_PAUSE_MS;
  let stopped = false;
  let failures = 0;

  async function look() {
    // Input that is waiting goes first, and is followed by a look of its own.
    if (stopped || inOrder.pendingCount > 0) return;
    if (!document.hidden) {
      await api.observe(id, { format: 'text', screenshot: true, max_side: PICTURE_SIDE }).then(
        (seen) => update({ picture: seen.screenshot, lookProblem: seen.screenshot_blocked_reason }),
        (error) => update({ lookProblem: explain(error) }),
      );
    }
    clearTimeout(timer);
    timer = setTimeout(() => inOrder(look), pauseMs);
    pauseMs = Math.min(2 * pauseMs, LONGEST_PAUSE_MS);
  }

  /** Resolves to whether the input was made. One that fails drops those behind it, which were meant to follow it. */
  function send(action: Action): Promise<boolean> {
    const failuresBefore = failures;
    clearTimeout(timer);
    const sent = inOrder(async () => {
      if (stopped || failures > failuresBefore) return false;
      try {
        await api.act(id, action);
        update({ inputProblem: undefined });
        return true;
      } catch (error) {
        failures++;
        update({ inputProblem: explain(error) });
        return false;
      }
    });
    pauseMs = FIRST_PAUSE_MS;
    void inOrder(look);
    return sent;
  }

  function start() {
    void inOrder(look);
    return () => {
      stopped = true;
      clearTimeout(timer);
    };
  }
  return { send, start };
}
