import { markup } from './markup.js';
import type { FlowResult } from './suite.js';

export function failureText({ failure }: FlowResult): string {
  const { step, message, screen, log, artifacts } = failure ?? {};
  const parts = [[step, message].filter(Boolean).join('\n'), screen && `Screen:\n${screen}`, log && `Log:\n${log}`];
  return [...parts, artifacts && `Saved in ${artifacts}`].filter(Boolean).join('\n\n');
}

function testCase(result: FlowResult) {
  const { name, file, status, seconds, steps, session_id, device_id, failure } = result;
  const tag = status === 'failed' ? 'failure' : 'error';
  const output = [...(session_id ? [`Session ${session_id} on ${device_id}`] : []), ...steps].join('\n');
  return markup`
    <testcase name="${name}" classname="${file}" file="${file}" time="${seconds}">${
      failure && markup`\n      <${tag} message="${failure.message}">${failureText(result)}</${tag}>`
    }
      <system-out>${output}</system-out>
    </testcase>`;
}

export function junitXml(results: FlowResult[], seconds: number): string {
  const count = (status: string) => results.filter((it) => it.status === status).length;
  const totals = markup`tests="${results.length}" failures="${count('failed')}" errors="${count('error')}" time="${seconds}"`;
  return markup`<?xml version="1.0" encoding="UTF-8"?>
<testsuites ${totals}>
  <testsuite name="Flows" ${totals}>${results.map(testCase)}
  </testsuite>
</testsuites>
`.text;
}
