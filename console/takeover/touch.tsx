import { useRef } from 'preact/hooks';
import type { Action } from '../../client/index.js';
import { Picture, type Screenshot } from '../screen/picture.js';

/** A finger that moves less than this has tapped. */
const TAP_SLOP_PX = 10;
const LONG_PRESS_MS = 600;

/** The phone's picture, on which a press, a long press and a drag become the same on the phone. */
export function TouchScreen({ picture, onInput }: { picture: Screenshot; onInput(action: Action): void }) {
  const frame = useRef<HTMLDivElement>(null);
  const press = useRef<PointerEvent | undefined>(undefined);

  function onPointerDown(down: PointerEvent) {
    if (!down.isPrimary || down.button !== 0) return;
    press.current = down;
    frame.current?.setPointerCapture(down.pointerId);
  }

  function onPointerUp(up: PointerEvent) {
    const down = press.current;
    const box = frame.current?.querySelector('canvas')?.getBoundingClientRect();
    if (!box || down?.pointerId !== up.pointerId) return;
    press.current = undefined;
    const of: [number, number] = [picture.width, picture.height];
    const scaled = (share: number, side: number) => Math.min(side - 1, Math.max(0, Math.round(share * side)));
    const pointOf = ({ clientX, clientY }: PointerEvent) => ({
      x: scaled((clientX - box.left) / box.width, picture.width),
      y: scaled((clientY - box.top) / box.height, picture.height),
    });
    if (Math.hypot(up.clientX - down.clientX, up.clientY - down.clientY) >= TAP_SLOP_PX) {
      onInput({ type: 'swipe', from: pointOf(down), to: pointOf(up), of });
    } else {
      const type = up.timeStamp - down.timeStamp >= LONG_PRESS_MS ? 'long_press' : 'tap';
      onInput({ type, target: { ...pointOf(down), of } });
    }
  }

  return (
    <div
      ref={frame}
      class="handset live"
      role="application"
      aria-label="The phone"
      style={{ '--shape': picture.width / picture.height }}
      onPointerDown={onPointerDown}
      onPointerUp={onPointerUp}
      onContextMenu={(event) => event.preventDefault()}
    >
      <Picture of={picture} />
    </div>
  );
}
