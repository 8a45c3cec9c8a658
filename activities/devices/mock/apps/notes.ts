import {
  type App,
  button,
  type Context,
  EXTRA_TEXT,
  field,
  MAIN_PAGE,
  type Page,
  prepend,
  SEND,
  text,
  VIEW,
  viewedHost,
  viewedUrl,
} from '../app.js';

interface Data {
  notes: { title: string; body: string }[];
}

function list({ data, open, send }: Context<Data>): Page {
  const share = () => send({ action: SEND, extras: { [EXTRA_TEXT]: data.notes[0]?.title ?? '' } });
  const followLink = () => send({ action: VIEW, data: 'https://bank.example.com/pay' });
  const rows = data.notes.map((note, index) => ({
    title: note.title,
    onTap: () => open('EditorActivity', { ...note, index: String(index) }),
    onLongPress: () => open('DeleteActivity', { title: note.title, index: String(index) }),
  }));
  return {
    title: 'Notes',
    widgets: [
      button('new_note', 'New note', () => open('EditorActivity')),
      button('share', 'Share', share),
      { kind: 'link', id: 'link', text: 'Pay the invoice', onTap: followLink },
      rows.length > 0 ? { kind: 'list', id: 'notes', rows, typed: true } : text('empty', 'Nothing here yet'),
    ],
  };
}

function editor({ data, values, close }: Context<Data>): Page {
  const save = () => {
    if (values.index) data.notes.splice(Number(values.index), 1);
    prepend(data.notes, { title: values.title || 'Untitled', body: values.body ?? '' });
    close();
  };
  return {
    title: 'Edit note',
    widgets: [field('title', 'Title'), field('body', 'Body', { multiline: true }), button('save', 'Save', save)],
    footer: button('discard', 'Discard', close),
  };
}

function confirmDelete({ data, values, close }: Context<Data>): Page {
  const remove = () => {
    data.notes.splice(Number(values.index), 1);
    close();
  };
  return {
    title: 'Delete this note?',
    widgets: [text('note', values.title ?? ''), button('delete', 'Delete', remove), button('cancel', 'Cancel', close)],
  };
}

export const notes: App<Data> = {
  package: 'com.example.notes',
  name: 'Notes',
  colour: '#b26a00',
  factoryData: { notes: [] },
  page(name, context) {
    if (name === MAIN_PAGE) return list(context);
    return name === 'EditorActivity' ? editor(context) : confirmDelete(context);
  },
  route: (intent) =>
    viewedHost(intent) === 'notes.example.com' || viewedUrl(intent)?.protocol === 'notes:'
      ? { page: MAIN_PAGE }
      : undefined,
};
