import type { LastScreen, StepScreen } from '../../core/api/resources.js';
import { Drawing } from './drawing.js';
import { Picture } from './picture.js';

type Screen = Omit<LastScreen, 'seq' | 'at'> & Partial<Pick<StepScreen, 'mark' | 'screenshot'>>;

/** A screen in a phone's frame: its picture if there is one, or else a drawing, with the step's control marked. */
export function Handset({ screen }: { screen: Screen }) {
  const { width, height, mark, screenshot, tree } = screen;
  const across = (pixels: number) => `${(100 * pixels) / width}%`;
  const down = (pixels: number) => `${(100 * pixels) / height}%`;
  const [left = 0, top = 0, right = 0, bottom = 0] = mark?.bounds ?? [];
  return (
    <figure class="screen">
      <div class="handset" style={{ '--shape': width / height }}>
        {screenshot ? <Picture of={screenshot} /> : <Drawing tree={tree} width={width} />}
        {mark && (
          <>
            <span
              class="mark"
              role="img"
              aria-label="The control"
              style={{ left: across(left), top: down(top), width: across(right - left), height: down(bottom - top) }}
            />
            <span class="touch" style={{ left: across(mark.at.x), top: down(mark.at.y) }} />
          </>
        )}
      </div>
      <figcaption>
        <small>{[screen.package, screen.screen].filter(Boolean).join(' · ')}</small>
      </figcaption>
    </figure>
  );
}
