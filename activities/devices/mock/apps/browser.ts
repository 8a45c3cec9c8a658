import { type App, field, MAIN_PAGE, text, viewedHost } from '../app.js';

/** Fetches nothing: every address gives a page that names it. */
export const browser: App<null> = {
  package: 'com.example.browser',
  name: 'Browser',
  colour: '#00798c',
  factoryData: null,
  page(_name, { values, open }) {
    const go = () => open(MAIN_PAGE, { address: values.address ?? '', shown: values.address ?? '' });
    return {
      title: 'Browser',
      widgets: [
        field('address', 'Address', { onEnter: go }),
        text('page', values.shown ? `You are at ${values.shown}` : 'No page is open'),
      ],
    };
  },
  route(intent) {
    const { data = '' } = intent;
    return viewedHost(intent) ? { page: MAIN_PAGE, values: { address: data, shown: data } } : undefined;
  },
};
