import { type App, text } from '../app.js';

/** The machine shows captured screens in this app's name. Its own page appears only when there are none. */
export const gallery: App<null> = {
  package: 'com.example.gallery',
  name: 'Gallery',
  colour: '#c2356b',
  factoryData: null,
  page: () => ({
    title: 'Gallery',
    widgets: [text('empty', 'No screens. Set PHONE_MOCK_SCREENS to a folder of dumps.')],
  }),
};
