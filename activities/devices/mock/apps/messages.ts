import { type App, button, EXTRA_TEXT, field, MAIN_PAGE, prepend, SEND, text, VIEW } from '../app.js';

const SEND_TO = 'android.intent.action.SENDTO';

export const messages: App<{ sent: string[] }> = {
  package: 'com.example.messages',
  name: 'Messages',
  colour: '#1a66d2',
  factoryData: { sent: [] },
  page(_name, { data, values, resetForm }) {
    const send = () => {
      if (values.message) prepend(data.sent, values.message);
      resetForm();
    };
    return {
      title: 'Messages',
      widgets: [
        text('sender', 'From 55512'),
        text('received', 'Your code is 493817'),
        field('message', 'Message', { onEnter: send }),
        button('send', 'Send', send),
        { kind: 'list', id: 'sent', typed: true, rows: data.sent.map((title) => ({ title, summary: 'Sent' })) },
      ],
    };
  },
  route({ action, data = '', extras = {} }) {
    const isSms = [VIEW, SEND_TO].includes(action) && /^sms(to)?:/.test(data);
    if (!isSms && action !== SEND) return undefined;
    const draft = extras[EXTRA_TEXT] ?? extras.sms_body ?? new URLSearchParams(data.split('?')[1]).get('body');
    return { page: MAIN_PAGE, values: { message: String(draft ?? '') } };
  },
};
