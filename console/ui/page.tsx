import type { ComponentChildren } from 'preact';
import { useEffect } from 'preact/hooks';
import { useConsole } from '../lib/context.js';

interface HeadingProps {
  title: string;
  badge?: ComponentChildren;
  about: ComponentChildren;
  children?: ComponentChildren;
}

export function Heading({ title, badge, about, children }: HeadingProps) {
  const { waiting } = useConsole();
  useEffect(() => {
    document.title = `${waiting > 0 ? `(${waiting}) ` : ''}${title} · Phone Fabric`;
  }, [title, waiting]);
  return (
    <div class="heading">
      <div>
        <div class="title">
          <h1>{title}</h1>
          {badge}
        </div>
        <p>{about}</p>
      </div>
      <div class="actions">{children}</div>
    </div>
  );
}
