import type { ComponentChildren } from 'preact';
import { useEffect, useId, useLayoutEffect, useRef, useState } from 'preact/hooks';
import { explain } from '../lib/api.js';
import { useSettledAt } from '../lib/settled.js';

const DOUBLE_CLICK_MS = 500;

interface DialogProps {
  title: string;
  wide?: boolean;
  /** What it shows cannot be shown again. Only its own buttons close it, and the browser asks before leaving. */
  held?: boolean;
  onClose(): void;
  children: ComponentChildren;
}

/** A native modal dialog: the browser traps the focus, and gives it back on closing. */
export function Dialog({ title, wide, held, onClose, children }: DialogProps) {
  const dialog = useRef<HTMLDialogElement>(null);
  const titleId = useId();
  const settled = useSettledAt(title, DOUBLE_CLICK_MS) !== undefined;

  useLayoutEffect(() => {
    const element = dialog.current;
    element?.showModal();
    return () => element?.close();
  }, []);

  useEffect(() => {
    if (!held) return;
    const askFirst = (event: Event) => event.preventDefault();
    addEventListener('beforeunload', askFirst);
    return () => removeEventListener('beforeunload', askFirst);
  }, [held]);

  // A key still held from opening the dialog must not answer it.
  const onKeyDown = (event: KeyboardEvent) => {
    if ((event.key === 'Enter' && event.repeat) || (event.key === 'Escape' && held)) event.preventDefault();
  };
  // A page cannot always refuse Android's back gesture, so a held dialog opens again.
  const reopen = () => held && dialog.current?.isConnected && dialog.current.showModal();

  return (
    <dialog
      ref={dialog}
      class={`${wide ? 'wide' : ''} ${settled ? '' : 'settling'}`}
      aria-labelledby={titleId}
      onCancel={() => held || onClose()}
      onClose={reopen}
      onKeyDown={onKeyDown}
    >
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
