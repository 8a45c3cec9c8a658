import type { ComponentChildren } from 'preact';
import { Dialog, useSubmit } from './dialog.js';
import { Problem } from './loaded.js';

export interface Question {
  title: string;
  body: ComponentChildren;
  option?: { label: string; checked: boolean };
  /** Offers a field for the reason, which the agents that are stopped will be told. */
  asksReason?: true;
  verb: string;
  /** Returns a sentence saying what was done. */
  action(optionChecked: boolean, reason?: string): Promise<string>;
}

interface ConfirmProps {
  question: Question;
  onDone(outcome: string): void;
  onClose(): void;
}

export function Confirm({
  question: { title, body, option, asksReason, verb, action },
  onDone,
  onClose,
}: ConfirmProps) {
  const { busy, problem, onSubmit } = useSubmit(async (fields) => {
    onDone(await action(fields.has('option'), fields.get('reason')?.toString()));
    onClose();
  });
  return (
    <Dialog title={title} onClose={onClose}>
      <form class="stack" onSubmit={onSubmit}>
        <p>{body}</p>
        {option && (
          <label class="check">
            <input type="checkbox" name="option" defaultChecked={option.checked} />
            {option.label}
          </label>
        )}
        {asksReason && (
          <label class="field">
            Reason (optional)
            <input name="reason" maxLength={1000} autocomplete="off" />
          </label>
        )}
        <footer>
          <Problem text={problem} />
          <button type="button" onClick={onClose}>
            Cancel
          </button>
          <button type="submit" class="danger solid" aria-busy={busy} autofocus>
            {verb}
          </button>
        </footer>
      </form>
    </Dialog>
  );
}
