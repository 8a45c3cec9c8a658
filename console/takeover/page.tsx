import { useState } from 'preact/hooks';
import { type Action, finishTakeover, isOwnSession, openOwnPhone, type Session } from '../../client/index.js';
import { TAKEOVER_IDLE_MS } from '../../core/deadline.js';
import { href } from '../lib/address.js';
import { useConsole } from '../lib/context.js';
import { useLive } from '../lib/live.js';
import { useSubmit } from '../ui/dialog.js';
import { ActionButton, Field } from '../ui/form.js';
import { Empty, Loaded, Problem } from '../ui/loaded.js';
import { Heading } from '../ui/page.js';
import { useRemote } from './remote.js';
import { TouchScreen } from './touch.js';

const EVERY_MS = 3000;

const KEYS: Record<string, Action> = {
  Back: { type: 'back' },
  Home: { type: 'home' },
  Delete: { type: 'key', key: 'backspace' },
  Enter: { type: 'key', key: 'enter' },
};

/** Only the session's owner is offered it. */
export function TakeOverButton({ sessionId, owner, primary }: { sessionId: string; owner: string; primary?: boolean }) {
  const { api, me, perform } = useConsole();
  if (owner !== me.id) return null;
  const takeOver = () =>
    perform('Take over', async () => {
      await api.takeover(sessionId);
      location.assign(href(`takeover/${sessionId}`));
      return '';
    });
  return (
    <ActionButton class={primary ? 'primary solid' : ''} onPress={takeOver}>
      Take over
    </ActionButton>
  );
}

/** Opens the person's kept phone, or a first one, with no agent on it. */
export function OpenPhoneButton({ device }: { device?: string }) {
  const { api, me, perform } = useConsole();
  if (!(me.permissions.includes('phone.persist') && me.permissions.includes('authz.delegate'))) return null;
  const open = () =>
    perform(`Open ${device ?? 'your phone'}`, async () => {
      location.assign(href(`takeover/${(await openOwnPhone(api, { device })).id}`));
      return '';
    });
  return (
    <ActionButton class={device ? '' : 'primary solid'} onPress={open}>
      {device ? 'Open' : 'Open my phone'}
    </ActionButton>
  );
}

export function TakeoverPage({ id }: { id: string }) {
  const { api, me } = useConsole();
  const live = useLive(id, EVERY_MS, () => api.getSession(id));
  return (
    <Loaded live={live}>
      {(session) =>
        session.taken_over_at && session.owner === me.id ? (
          <Takeover session={session} />
        ) : (
          <Empty title={session.status === 'active' ? 'You do not have this phone' : 'This session has ended'}>
            <a href={href(`sessions/${id}`)}>Go to the session</a>
          </Empty>
        )
      }
    </Loaded>
  );
}

function Takeover({ session }: { session: Session }) {
  const { api, confirm, perform } = useConsole();
  const { id, device_id } = session;
  const alone = isOwnSession(session);
  const { picture, lookProblem, inputProblem, send } = useRemote(api, id);

  const handBack = () =>
    confirm({
      title: 'Hand the phone back?',
      body: 'The agent sees the screen again, except for the fields that you filled in.',
      asks: 'Message for the agent (optional)',
      verb: 'Hand back',
      harmless: true,
      async action(_, message) {
        await finishTakeover(api, id, message);
        location.replace(href(`sessions/${id}`));
        return 'Handed back.';
      },
    });
  const finish = () =>
    perform(`Put ${device_id} away`, async () => {
      await finishTakeover(api, id);
      location.replace(href('phones'));
      return `${device_id} is kept for you as you left it.`;
    });

  return (
    <div class="takeover">
      <Heading
        title={`You have ${device_id}`}
        about="No agent can see or touch it. Nothing that you type or see is kept."
      >
        <ActionButton class="primary solid" onPress={alone ? finish : handBack}>
          {alone ? 'Done' : 'Hand back'}
        </ActionButton>
      </Heading>
      <div class={lookProblem ? 'screen stale' : 'screen'}>
        {picture ? (
          <TouchScreen picture={picture} onInput={send} />
        ) : (
          !lookProblem && <p class="empty loading">Loading…</p>
        )}
      </div>
      <div class="stack controls">
        <Problem text={inputProblem ?? lookProblem} />
        <div class="choices">
          {Object.entries(KEYS).map(([label, action]) => (
            <button key={label} type="button" onClick={() => send(action)}>
              {label}
            </button>
          ))}
        </div>
        <Keyboard send={send} />
        <small>
          Tap, hold or drag on the picture. After {TAKEOVER_IDLE_MS / 60_000} minutes without input the session ends.
        </small>
      </div>
    </div>
  );
}

function Keyboard({ send }: { send(action: Action): Promise<boolean> }) {
  const [text, setText] = useState('');
  const [shown, setShown] = useState(false);
  const { busy, onSubmit } = useSubmit(async () => {
    if (await send({ type: 'type', text })) setText('');
  });
  return (
    <form class="typing" onSubmit={onSubmit}>
      <Field label="Text for the field in focus" name="text" masked={!shown} value={text} onChange={setText} required />
      <button type="button" class="quiet" onClick={() => setShown(!shown)}>
        {shown ? 'Hide' : 'Show'}
      </button>
      <button type="submit" aria-busy={busy}>
        Type
      </button>
    </form>
  );
}
