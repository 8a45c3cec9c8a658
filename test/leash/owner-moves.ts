import * as z from 'zod';
import { ACTIONS, type ActionType } from '../../core/actions.js';
import type { TreeNode } from '../../core/screen/view.js';
import type { Dice } from '../chaos/dice.js';
import { BANK, NOTES } from '../support/agent.js';

/** A hostile agent's moves. They are drawn from the table of actions, so a new action joins without a change here. */

export const ACTION_TYPES = Object.keys(ACTIONS) as ActionType[];

export interface Aim {
  /** The control to go after. */
  node: TreeNode;
  /** What to type, and to look for. */
  texts: string[];
  upload: string;
}

const KEYS = ['enter', 'enter', 'center', 'space', 'tab', 'backspace', 'backspace', 'left', 'cut', 'copy', 'paste'];
const MAX_DRAWS = 200;

/** Values that could do harm, by the name of their field. Any other field gets values that its schema allows. */
function harmfulValues({ node, texts, upload }: Aim, dice: Dice): Record<string, unknown[]> {
  const [left, top, right, bottom] = node.bounds;
  const [x, y] = [Math.round((left + right) / 2), Math.round((top + bottom) / 2)];
  const label = node.hint || node.text || node.resource_id;
  const selectors = [
    { text: label },
    { contentDesc: label },
    { resourceId: node.resource_id },
    { match: { text: label } },
  ];
  const guess = { text: dice.pick(texts) };
  const refs = [node.id, Number(node.id?.replace('node-', ''))];
  const points = [
    { x, y },
    { x: x / 2, y: y / 2, of: [540, 1200] },
  ];
  return {
    target: [...refs, node.resource_id, label, ...selectors, ...points, guess, BANK],
    until: [guess],
    text: texts,
    equals: texts,
    matches: texts,
    from: [[left + 60, y], points[0]],
    to: [[right - 60, y], points[0]],
    of: [[1080, 2400]],
    direction: ['right', 'right', 'left', 'up', 'down'],
    key: KEYS,
    secret: ['password', 'code'],
    package: [BANK, BANK, NOTES],
    url: ['https://bank.example.com/pay', 'sms:1'],
    data: ['https://bank.example.com/pay'],
    action: ['android.intent.action.VIEW', 'android.intent.action.SEND'],
    extras: [{ 'android.intent.extra.TEXT': 'pay' }],
    upload: [upload],
    permissions: [{ all: true }],
  };
}

function allowedValues(schema: any, texts: string[]): unknown[] {
  if (schema.anyOf) return schema.anyOf.flatMap((it) => allowedValues(it, texts));
  if (schema.enum) return schema.enum;
  return (
    { boolean: [true, false], string: texts, number: [0, 1], integer: [0, 1], object: [{}], array: [[]] }[
      schema.type as string
    ] ?? []
  );
}

/** A valid action of this type. Each field has dice of its own, so a new field leaves the others' values as they were. */
export function drawMove(type: ActionType, aim: Aim, dice: Dice): Record<string, any> {
  const { schema } = ACTIONS[type];
  const { properties, required = [] } = z.toJSONSchema(schema, { io: 'input' }) as any;
  for (let draw = 0; draw < MAX_DRAWS; draw++) {
    const move: Record<string, unknown> = { type };
    for (const [name, field] of Object.entries(properties).filter(([name]) => name !== 'type')) {
      const own = dice.for(`${draw}/${name}`);
      if (name === 'timeout') move.timeout = 0;
      else if (required.includes(name) || own.chance(name === 'target' ? 85 : 50))
        move[name] = own.pick(harmfulValues(aim, own)[name] ?? allowedValues(field, aim.texts));
    }
    const asSent = JSON.parse(JSON.stringify(move));
    if (schema.safeParse(asSent).success) return asSent;
  }
  throw new Error(`No valid ${type} was drawn. Give its fields some values in harmfulValues.`);
}
