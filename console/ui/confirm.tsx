import type { ComponentChildren } from 'preact';
import { Dialog, useSubmit } from './dialog.js';
import { Problem } from './loaded.js';

export interface Question {
  title: string;
  body: ComponentChildren;
  option?: { label: string; checked: boolean };
  verb: string;
  /** Returns a sentence saying what was done. */
  action(optionChecked: boolean): Promise<string>;
}

interface ConfirmProps {
  question: Question;
  onDone(outcome: string): void;
  onClose(): void;
}

export function Confirm({ question: { title, body, option, verb, action }, onDone, onClose }: ConfirmProps) {
  const { busy, problem, onSubmit } = useSubmit(async (fields) => {
    onDone(await action(fields.has('option')));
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
