import type { ComponentChildren } from 'preact';
import { useId, useLayoutEffect, useRef, useState } from 'preact/hooks';
import { explain } from '../lib/api.js';

interface DialogProps {
  title: string;
  wide?: boolean;
  /** Escape does not close it, because what it shows or awaits would be lost. */
  held?: boolean;
  onClose(): void;
  children: ComponentChildren;
}

/** A native modal dialog: the browser traps the focus, and gives it back on closing. */
export function Dialog({ title, wide, held, onClose, children }: DialogProps) {
  const dialog = useRef<HTMLDialogElement>(null);
  const titleId = useId();

  useLayoutEffect(() => {
    const element = dialog.current;
    element?.showModal();
    return () => element?.close();
  }, []);

  // A key still held from opening the dialog must not answer it.
  const onKeyDown = (event: KeyboardEvent) => {
    if ((event.key === 'Enter' && event.repeat) || (event.key === 'Escape' && held)) event.preventDefault();
  };

  return (
    <dialog ref={dialog} class={wide ? 'wide' : ''} aria-labelledby={titleId} onCancel={onClose} onKeyDown={onKeyDown}>
      <h2 id={titleId}>{title}</h2>
      {children}
    </dialog>
  );
}

/** Submits a form once at a time, and keeps the reason if that fails. */
export function useSubmit(send: (fields: FormData) => Promise<void>) {
  const [state, setState] = useState<{ busy?: true; problem?: string }>({});
  async function onSubmit(event: SubmitEvent) {
    event.preventDefault();
    if (state.busy) return;
    setState({ busy: true });
    try {
      await send(new FormData(event.currentTarget as HTMLFormElement));
      setState({});
    } catch (error) {
      setState({ problem: explain(error) });
    }
  }
  return { ...state, onSubmit };
}
