import type { ComponentChildren } from 'preact';
import { Dialog, useSubmit } from './dialog.js';
import { Check, Field } from './form.js';
import { Problem } from './loaded.js';

/** The agents that are stopped are told the reason. */
export const REASON = 'Reason (optional)';

export interface Question {
  title: string;
  body: ComponentChildren;
  option?: { label: string; checked: boolean };
  /** The label of a field for a line of text. */
  asks?: string;
  verb: string;
  /** The action takes nothing away, so its button is not red. */
  harmless?: true;
  /** Returns a sentence saying what was done. */
  action(optionChecked: boolean, text?: string): Promise<string>;
}

interface ConfirmProps {
  question: Question;
  /** Runs the action and reports how it went, even if the dialog has been closed by then. */
  track(name: string, action: () => Promise<string>): Promise<void>;
  onClose(): void;
}

export function Confirm({ question, track, onClose }: ConfirmProps) {
  const { title, body, option, asks, verb, harmless, action } = question;
  const { busy, problem, onSubmit } = useSubmit(async (fields) => {
    const text = fields.get('text')?.toString().trim() || undefined;
    await track(title.replace(/\?$/, ''), () => action(fields.has('option'), text));
    onClose();
  });
  return (
    <Dialog title={title} onClose={onClose}>
      <form class="stack" onSubmit={onSubmit}>
        <p>{body}</p>
        {option && (
          <Check name="option" checked={option.checked}>
            {option.label}
          </Check>
        )}
        {asks && <Field label={asks} name="text" maxLength={1000} />}
        <footer>
          <Problem text={problem} />
          {busy && <p class="muted loading">Sent, with no answer yet. Closing this does not call it back.</p>}
          <button type="button" onClick={onClose}>
            {busy || problem ? 'Close' : 'Cancel'}
          </button>
          <button type="submit" class={`${harmless ? 'primary' : 'danger'} solid`} aria-busy={busy} autofocus>
            {verb}
          </button>
        </footer>
      </form>
    </Dialog>
  );
}
