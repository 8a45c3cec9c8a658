import { type App, button, text } from '../app.js';

const LOAD_MS = 1000;

export const counter: App<{ count: number }> = {
  package: 'com.example.counter',
  name: 'Counter',
  colour: '#7b3fc4',
  factoryData: { count: 0 },
  page(_name, { data, values, nowMs, permission, askPermission, crash }) {
    const load = () => {
      values.loadedAtMs = String(nowMs + LOAD_MS);
    };
    const reset = () => {
      data.count = 0;
    };
    const status = nowMs < Number(values.loadedAtMs) ? 'Working…' : 'Loaded';
    return {
      title: 'Counter',
      widgets: [
        text('count', `Count: ${data.count}`),
        button('increment', 'Increment', () => data.count++),
        { kind: 'button', id: 'reset', text: 'Hold to reset', onTap() {}, onLongPress: reset },
        button('load', 'Load', load),
        button('crash', 'Crash', () => crash('java.lang.ArithmeticException: divide by zero')),
        button('request_permission', 'Request permission', askPermission),
        text('permission', `Camera: ${permission}`),
        ...(values.loadedAtMs ? [text('status', status)] : []),
      ],
    };
  },
};
