import type { LastScreen, TreeNode } from '../../../../client/index.js';
import { clock } from '../lib/format.js';
import { Empty } from '../ui/loaded.js';

const HIDDEN_PASSWORD = '••••••';
/** A control this wide is a row of a list, not a button. */
const ROW_SHARE = 0.95;

export function ScreenDrawing({ screen }: { screen: LastScreen | null }) {
  return (
    <section class="card last-screen" aria-label="Last screen seen">
      <header>
        <h2>Last screen seen</h2>
        {screen && (
          <small>
            Step {screen.seq} · {clock(screen.at)}
          </small>
        )}
      </header>
      {screen ? (
        <>
          <div class="handset" style={{ aspectRatio: `${screen.width} / ${screen.height}` }}>
            {boxesIn(screen.tree).map((node, index) => (
              <Box key={index} node={node} screen={screen} />
            ))}
            {screen.tree.keyboard && <small class="keyboard">Keyboard open</small>}
          </div>
          <p>
            <small>{[screen.package, screen.screen].filter(Boolean).join(' · ')}</small>
          </p>
        </>
      ) : (
        <Empty title="No screen">The agent has not looked, or what it saw is no longer kept.</Empty>
      )}
    </section>
  );
}

/** Parents first, so that children are drawn over them. An inline label is drawn in its parent's box. */
const boxesIn = (parent: TreeNode): TreeNode[] =>
  parent.children.flatMap((node) => (node.inline ? boxesIn(node) : [node, ...boxesIn(node)]));

function Box({ node, screen: { width, height } }: { node: TreeNode; screen: LastScreen }) {
  const [left, top, right, bottom] = node.bounds;
  const percent = (pixels: number, whole: number) => `${(100 * pixels) / whole}%`;
  const style = {
    left: percent(left, width),
    top: percent(top, height),
    width: percent(right - left, width),
    height: percent(bottom - top, height),
  };
  const label = node.filled ? HIDDEN_PASSWORD : node.text || node.hint || '';
  const subtitle = node.children
    .filter((child) => child.inline)
    .map((child) => child.text)
    .join(' · ');
  const looks = {
    control: node.tappable || node.editable,
    container: node.children.some((child) => !child.inline),
    row: right - left >= width * ROW_SHARE,
    vacant: node.editable && !node.value && !node.filled,
    disabled: node.disabled,
  };
  const classes = Object.entries(looks).flatMap(([look, applies]) => (applies ? [look] : []));

  return (
    <div class={`node ${classes.join(' ')}`} data-role={node.role} style={style} title={`${node.role} ${label}`}>
      <bdi>
        {label}
        {subtitle && <small>{subtitle}</small>}
      </bdi>
      {node.checked !== undefined && (
        <span class={node.checked ? 'toggle on' : 'toggle'} role="img" aria-label={node.checked ? 'on' : 'off'} />
      )}
    </div>
  );
}
