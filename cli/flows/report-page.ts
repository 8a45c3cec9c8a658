import type { RecordedStep, Session, StepScreen } from '../../client/index.js';
import type { KeptStep } from '../../core/flows/export.js';
import { markup } from './markup.js';

/** A session as one page that needs no other file, and runs no script. */

const STYLE = markup`
  :root { color-scheme: light dark; font: 15px/1.45 system-ui, sans-serif }
  body { max-width: 64rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
  h2 { font-size: 1.05rem; margin: 0 }
  dl { display: grid; grid-template-columns: max-content 1fr; gap: 0.2rem 1rem }
  dt, small { opacity: 0.7 }
  dd { margin: 0 }
  section { border-top: 1px solid #8886; padding: 1rem 0 }
  section.error, section.denied { border-left: 4px solid #d33; padding-left: 1rem }
  .screen { display: flex; flex-wrap: wrap; gap: 1rem; align-items: start; margin-top: 0.6rem }
  pre { flex: 1 1 20rem; margin: 0.4rem 0; padding: 0.6rem; background: #8882; white-space: pre-wrap; font-size: 13px }
  svg { width: 15rem; outline: 1px solid #8886 }
  rect, circle { fill: none; stroke: #e0f; stroke-width: 10 }`;

function picture({ screenshot, mark, width, height }: StepScreen) {
  if (!screenshot) return null;
  const [left = 0, top = 0, right = 0, bottom = 0] = mark?.bounds ?? [];
  return markup`<svg viewBox="0 0 ${width} ${height}" role="img" aria-label="The screen before this step">
    <image width="${width}" height="${height}" href="data:${screenshot.mime_type};base64,${screenshot.data}"/>
    ${mark && markup`<rect x="${left}" y="${top}" width="${right - left}" height="${bottom - top}"/><circle cx="${mark.at.x}" cy="${mark.at.y}" r="24"/>`}
  </svg>`;
}

function sent(action: RecordedStep['action']) {
  const { type: _, ...fields } = action ?? {};
  return Object.keys(fields).length > 0 && markup`<div><code>${JSON.stringify(fields)}</code></div>`;
}

function section({ row, kept }: KeptStep) {
  const { seq, type, outcome, detail, at, actor } = row;
  const facts = [outcome, detail, actor && `by ${actor}`, at].filter(Boolean).join(' · ');
  return markup`<section id="step-${seq}" class="${outcome}">
  <h2>${seq}. ${type} <bdi>${kept.target ?? row.target}</bdi></h2>
  <small>${facts}</small>
  ${sent(kept.action)}
  ${kept.crash_log && markup`<h3>Crash log</h3><pre>${kept.crash_log}</pre>`}
  ${kept.screen && markup`<div class="screen">${picture(kept.screen)}<pre>App ${kept.screen.package}\n${kept.screen.text}</pre></div>`}
</section>\n`;
}

export function reportPage(session: Session, steps: KeptStep[]): string {
  const failures = steps.filter(({ row }) => row.outcome === 'error' || row.outcome === 'denied');
  const facts = {
    Status: [session.status, session.end_reason, session.end_note].filter(Boolean).join(', '),
    Agent: session.agent,
    Owner: session.owner,
    Phone: session.device_id,
    Started: session.started_at,
    Ended: session.ended_at ?? 'not yet',
    Screens: session.caveats.phone_record ? 'each as it was just before its step' : 'not recorded by this token',
    'Failed steps':
      failures.length > 0 ? failures.map(({ row }) => markup`<a href="#step-${row.seq}">${row.seq}</a> `) : 'none',
  };
  return markup`<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Session ${session.id}</title>
<style>${STYLE}</style>
<h1>Session ${session.id}</h1>
<dl>${Object.entries(facts).map(([name, value]) => markup`<dt>${name}</dt><dd>${value}</dd>`)}</dl>
${steps.map(section)}</html>
`.text;
}
