import { type ComponentType, createContext } from 'preact';
import { useContext } from 'preact/hooks';
import type { PhoneFabric } from '../../client/index.js';
import type { OutputOf } from '../../core/api/routes.js';
import type { Question } from '../ui/confirm.js';

export type DialogComponent = ComponentType<{ onClose(): void }>;

interface Console {
  api: PhoneFabric;
  me: OutputOf<'me'>;
  isAdmin: boolean;
  /** How many requests are waiting for this person. */
  waiting: number;
  /** Asks before doing something that cannot be undone. The dialog outlives the row that opened it. */
  confirm(question: Question): void;
  /** Opens a dialog that stays when the address changes, so that Back cannot lose what it shows. */
  show(dialog: DialogComponent): void;
  /** Does something at once, and announces the sentence that it returns. A failure stays on show under `name`. */
  perform(name: string, action: () => Promise<string>): Promise<void>;
}

export const ConsoleContext = createContext<Console>(undefined as never);
export const useConsole = () => useContext(ConsoleContext);
