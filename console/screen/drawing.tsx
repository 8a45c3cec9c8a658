import type { TreeNode } from '../../client/index.js';

const HIDDEN_PASSWORD = '••••••';
/** A control this wide is a row of a list, not a button. */
const ROW_WIDTH = 95;
const FONT = { smallest: 2.4, smallestForWord: 1.5, largest: 4.6, letterWidth: 0.64, lineHeight: 1.15 };

/** A screen's tree as boxes and labels, for when there is no picture of it. */
export function Drawing({ tree, width }: { tree: TreeNode; width: number }) {
  return (
    <>
      {boxesIn(tree).map((node, index) => (
        <Box key={index} node={node} screenWidth={width} />
      ))}
      {tree.keyboard && <small class="keyboard">Keyboard open</small>}
    </>
  );
}

/** Parents first, so that children are drawn over them. An inline label is drawn in its parent's box. */
const boxesIn = (parent: TreeNode): TreeNode[] =>
  parent.children.flatMap((node) => (node.inline ? boxesIn(node) : [node, ...boxesIn(node)]));

/** An estimate of the largest size at which the text fits its box: a label cut short can mean something else. */
function fittingFontSize(text: string, width: number, height: number): number {
  const longestWord = text.split(/\s/).reduce((longest, word) => Math.max(longest, word.length), 1);
  const onLines = (lines: number) => {
    const lettersPerLine = Math.min(text.length, Math.max(longestWord, text.length / lines + longestWord / 2));
    return Math.min(height / lines / FONT.lineHeight, width / (lettersPerLine + 1) / FONT.letterWidth);
  };
  const fitsBox = Math.max(FONT.smallest, ...[1, 2, 3, 4, 6, 8, 12].map(onLines));
  // A word is never broken, so the longest may need smaller type than the rest.
  const fitsWord = Math.max(FONT.smallestForWord, width / (longestWord + 1) / FONT.letterWidth);
  return Math.min(FONT.largest, fitsBox, fitsWord);
}

function Box({ node, screenWidth }: { node: TreeNode; screenWidth: number }) {
  const [left, top, right, bottom] = node.bounds;
  const label = node.filled ? HIDDEN_PASSWORD : node.text || (node.editable && node.hint) || '';
  const subtitle = node.children
    .filter((child) => child.inline)
    .map((child) => child.text)
    .join(' · ');
  // Every length is in hundredths of the drawing's width.
  const scaled = (pixels: number) => (100 * pixels) / screenWidth;
  const [width, height] = [scaled(right - left), scaled(bottom - top)];
  const fontSize = fittingFontSize(`${label} ${subtitle}`.trim(), width, height);
  const lengths = { left: scaled(left), top: scaled(top), width, height, fontSize };
  const style = Object.fromEntries(Object.entries(lengths).map(([name, length]) => [name, `${length}cqw`]));
  const looks = {
    control: node.tappable || node.editable,
    container: node.children.some((child) => !child.inline),
    row: width >= ROW_WIDTH,
    vacant: node.editable && !node.value && !node.filled,
    disabled: node.disabled,
  };
  const classes = Object.entries(looks).flatMap(([look, applies]) => (applies ? [look] : []));

  return (
    <div
      class={`node ${classes.join(' ')}`}
      data-role={node.role}
      style={style}
      title={[node.role, label || node.hint, subtitle].filter(Boolean).join(' · ')}
    >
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
