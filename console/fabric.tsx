import { useEffect, useRef } from 'preact/hooks';
import { useConsole } from './lib/context.js';
import { moment, plural } from './lib/format.js';
import { REASON } from './ui/confirm.js';
import { Quote } from './ui/quote.js';

const TAKES_LETTERS = 'input:not([type=checkbox], [type=radio]), textarea';

export function HaltButton() {
  const { api, confirm } = useConsole();
  const button = useRef<HTMLButtonElement>(null);

  useEffect(() => {
    const onKey = (event: KeyboardEvent) => {
      const typing = (event.target as Element).closest(TAKES_LETTERS);
      const otherModifier = event.ctrlKey || event.metaKey || event.altKey;
      if (event.shiftKey && event.key.toUpperCase() === 'H' && !otherModifier && !typing) button.current?.click();
    };
    addEventListener('keydown', onKey);
    return () => removeEventListener('keydown', onKey);
  }, []);

  const halt = () =>
    confirm({
      title: 'Halt the fabric?',
      body: 'Every active session is killed at once, whoever owns it. Tokens stay valid.',
      option: { label: 'Refuse new sessions until an admin resumes', checked: true },
      asks: REASON,
      verb: 'Halt',
      async action(pause, reason) {
        const { sessions_ended } = await api.halt({ pause, reason });
        return `Halted. ${plural(sessions_ended, 'session')} killed.`;
      },
    });

  return (
    <button
      ref={button}
      type="button"
      class="danger solid halt"
      title="Shift+H"
      aria-keyshortcuts="Shift+H"
      onClick={halt}
    >
      Halt all
    </button>
  );
}

/** Whatever makes the fabric behave other than usual. */
export function FabricBanners() {
  const { api, me, isAdmin, perform } = useConsole();
  const { enabled, paused, mode } = me.fabric;
  const resume = () =>
    perform('Resume', async () => {
      await api.resume();
      return 'Resumed. Agents can start sessions again.';
    });

  return (
    <div aria-live="polite">
      {paused && (
        <p class="banner warn">
          <span>
            <strong>The fabric is paused.</strong> No session can start until an admin resumes it.{' '}
            {me.pause && (
              <>
                Paused by <bdi>{me.pause.by}</bdi>, {moment(me.pause.at)}.{' '}
                {me.pause.reason && <Quote text={me.pause.reason} />}
              </>
            )}
          </span>
          {isAdmin && (
            <button type="button" onClick={resume}>
              Resume
            </button>
          )}
        </p>
      )}
      {!enabled && (
        <p class="banner warn">
          <span>
            <strong>The fabric is switched off.</strong> Agents are refused until PHONE_FABRIC_ENABLED is set.
          </span>
        </p>
      )}
      {isAdmin && mode !== 'enforce' && (
        <p class="banner warn">
          <span>
            <strong>PHONE_USE_MODE is {mode}.</strong> A token without phone.use is not refused.
          </span>
        </p>
      )}
    </div>
  );
}

export function Suspended() {
  return (
    <p class="banner bad" role="alert">
      <span>
        <strong>You are suspended.</strong> You and your agents are refused until an admin lifts it.
      </span>
    </p>
  );
}
