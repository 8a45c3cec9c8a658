import { describe, expect, it } from 'vitest';
import { exportFlow } from '../../core/flows/export.js';
import { expressionsIn } from '../../core/flows/expressions.js';
import { textsIn } from '../../core/flows/parse.js';
import { readYaml } from '../../core/flows/yaml.js';

const APP = 'org.shop';

function exported(...steps: [action: any, flow?: object][]) {
  const recorded = [[{ type: 'launch' }], ...steps].map(([action, flow], seq) => ({
    row: { seq, type: action.type, outcome: 'ok', target: APP },
    kept: { action, flow },
  }));
  const { yaml } = exportFlow(recorded as any);
  return { yaml, commands: (readYaml(yaml).documents[1] as any).data.slice(1) };
}

describe('an exported flow', () => {
  it("holds no expression of the agent's making", () => {
    const script = `\${MAESTRO_TOKEN}`;
    const { yaml, commands } = exported(
      [{ type: 'intent', action: 'android.intent.action.MAIN', package: APP, extras: { [script]: script } }],
      [{ type: 'assert', target: { match: { containsDescendants: [{ text: script }] } }, visible: false }],
      [{ type: 'assert', target: 'Total', matches: `.*|${script}` }],
      [{ type: 'open_url', url: `https://example.com/${script}` }],
      [{ type: 'type', text: script }, { focused: true }],
      [{ type: 'type', secret: 'pin' }, { focused: true }],
    );
    expect(textsIn(commands).flat().flatMap(expressionsIn), yaml).toEqual(['PIN']);
  });

  it('checks the node at an index, rather than counting among those that pass the check', () => {
    const { commands } = exported([{ type: 'assert', target: 7, checked: true }, { selector: { id: 'on', index: 2 } }]);
    expect(commands).toEqual([{ assertVisible: { checked: 'true', childOf: { id: 'on', index: '2' } } }]);
  });
});
