import type { ComponentChildren } from 'preact';
import { useId, useState } from 'preact/hooks';
import { Problem } from './loaded.js';

interface FieldProps {
  label: string;
  name: string;
  hint?: ComponentChildren;
  placeholder?: string;
  defaultValue?: string;
  value?: string;
  onChange?(value: string): void;
  maxLength?: number;
  required?: boolean;
  readOnly?: boolean;
  numeric?: boolean;
  masked?: boolean;
}

/** A line of text that the browser neither corrects nor remembers. */
export function Field({ label, hint, numeric, masked, onChange, ...input }: FieldProps) {
  const id = useId();
  return (
    <div class="field">
      <label for={id}>{label}</label>
      <input
        {...input}
        {...(masked ? { type: 'password' } : { type: 'text' })}
        id={id}
        aria-describedby={hint ? `${id}-hint` : undefined}
        inputmode={numeric ? 'numeric' : undefined}
        autocomplete={masked ? 'new-password' : 'off'}
        autocapitalize="off"
        spellcheck={false}
        onInput={({ currentTarget }) => onChange?.(currentTarget.value)}
      />
      {hint && <small id={`${id}-hint`}>{hint}</small>}
    </div>
  );
}

interface SelectProps {
  label: string;
  name: string;
  /** Value → label. The first is chosen at the start. */
  options: Record<string, string>;
  onChange?(value: string): void;
}

export function Select({ label, name, options, onChange }: SelectProps) {
  const id = useId();
  return (
    <div class="field">
      <label for={id}>{label}</label>
      <select id={id} name={name} onChange={({ currentTarget }) => onChange?.(currentTarget.value)}>
        {Object.entries(options).map(([value, text]) => (
          <option key={value} value={value}>
            {text}
          </option>
        ))}
      </select>
    </div>
  );
}

interface CheckProps {
  name: string;
  value?: string;
  checked?: boolean;
  children: ComponentChildren;
}

export function Check({ name, value = 'on', checked, children }: CheckProps) {
  return (
    <label class="check">
      <input type="checkbox" name={name} value={value} defaultChecked={checked} />
      <span>{children}</span>
    </label>
  );
}

interface FooterProps {
  verb: string;
  busy?: boolean;
  problem?: string;
  /** Cancelling also undoes a call that is under way. */
  undoes?: boolean;
  onCancel(): void;
}

export function FormFooter({ verb, busy, problem, undoes, onCancel }: FooterProps) {
  return (
    <footer>
      <Problem text={problem} />
      <button type="button" onClick={onCancel}>
        {busy && !undoes ? 'Close' : 'Cancel'}
      </button>
      <button type="submit" class="primary solid" aria-busy={busy}>
        {verb}
      </button>
    </footer>
  );
}

interface ActionButtonProps {
  class: string;
  disabled?: boolean;
  onPress(click: MouseEvent): unknown;
  children: ComponentChildren;
}

/** A button that takes no second press until the work of the first is done. */
export function ActionButton({ class: look, disabled, onPress, children }: ActionButtonProps) {
  const [busy, setBusy] = useState(false);
  async function onClick(click: MouseEvent) {
    if (busy || disabled) return;
    setBusy(true);
    await onPress(click);
    setBusy(false);
  }
  return (
    <button type="button" class={look} aria-disabled={disabled} aria-busy={busy} onClick={onClick}>
      {children}
    </button>
  );
}
