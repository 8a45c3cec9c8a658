import { createContext } from 'preact';
import { useContext } from 'preact/hooks';
import type { PhoneFabric } from '../../client/index.js';
import type { OutputOf } from '../../core/api/routes.js';
import type { Question } from '../ui/confirm.js';

interface Console {
  api: PhoneFabric;
  me: OutputOf<'me'>;
  isAdmin: boolean;
  /** Asks before doing something that cannot be undone. The dialog outlives the row that opened it. */
  confirm(question: Question): void;
  /** Does something harmless at once, and announces the sentence that it returns. */
  perform(action: () => Promise<string>): void;
}

export const ConsoleContext = createContext<Console>(undefined as never);
export const useConsole = () => useContext(ConsoleContext);
