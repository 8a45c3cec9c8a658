import type { RecordedStep } from '../../core/api/resources.js';
import { Quote, Said } from '../ui/quote.js';

const VERBS: Record<string, string> = {
  long_press: 'press and hold',
  double_tap: 'tap twice',
  type: 'type into',
  key: 'press a key',
  open_url: 'open an address',
  intent: 'send an intent',
  stop: 'force-stop',
  clear_data: 'erase the data of',
};

/** What a step does, in our words. */
export const verbOf = (type: string) => VERBS[type] ?? type.replaceAll('_', ' ');

const DETAILS: Record<string, string> = {
  text: 'The agent’s text',
  url: 'The address that the agent gave',
  secret: 'Your secret',
  submit: 'Then presses Enter',
  replace: 'Clears the field first',
};

function written(value: unknown): string {
  if (typeof value === 'boolean') return value ? 'yes' : 'no';
  return typeof value === 'string' ? value : JSON.stringify(value);
}

/** A step and all of its fields. How the agent named its target is left out, since the control is what counts. */
export function StepSummary({ lead, step: { action, target, screen } }: { lead: string; step: RecordedStep }) {
  if (!action) return null;
  const { type, target: _, ...fields } = action;
  return (
    <>
      <p class="step">
        {lead} <strong>{verbOf(type)}</strong> {target && <Quote text={target} />}
        {screen?.mark && (
          <small>
            {target ? 'That label is the app’s own.' : 'The control has no label.'} It is marked on the screen.
          </small>
        )}
      </p>
      {Object.entries(fields).map(([name, value]) => (
        <Said key={name} by={DETAILS[name] ?? `The agent’s ${name}`} text={written(value)} />
      ))}
    </>
  );
}
