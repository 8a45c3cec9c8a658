import type { ComponentChildren } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';

/** A credential that is shown for the only time. It belongs in a dialog that is `held`. */
export function ShownOnce({
  warning,
  onClose,
  children,
}: {
  warning: ComponentChildren;
  onClose(): void;
  children: ComponentChildren;
}) {
  const content = useRef<HTMLDivElement>(null);
  useEffect(() => {
    content.current?.querySelector('button')?.focus();
  }, []);
  return (
    <div ref={content} class="stack">
      <p class="note warn">
        <strong>Copy it now.</strong> {warning}
      </p>
      {children}
      <footer>
        <button type="button" class="primary solid" onClick={onClose}>
          Done
        </button>
      </footer>
    </div>
  );
}

export function Copyable({ name, text, advice }: { name: string; text: string; advice?: string }) {
  const [label, setLabel] = useState('Copy');
  const box = useRef<HTMLPreElement>(null);
  async function copy() {
    try {
      await navigator.clipboard.writeText(text);
      setLabel('Copied');
    } catch {
      // Browsers keep the clipboard from pages served over plain HTTP.
      getSelection()?.selectAllChildren(box.current as Node);
      setLabel('Selected: copy it by hand');
    }
  }
  return (
    <section class="copyable" aria-label={name}>
      <header>
        <h3>{name}</h3>
        <button type="button" aria-live="polite" onClick={copy}>
          {label}
        </button>
      </header>
      <pre ref={box}>{text}</pre>
      {advice && <small>{advice}</small>}
    </section>
  );
}
