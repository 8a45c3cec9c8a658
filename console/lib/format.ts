const whole = new Intl.NumberFormat();
const timeOfDay = new Intl.DateTimeFormat(undefined, { timeStyle: 'medium', hourCycle: 'h23' });
const dayAndTime = new Intl.DateTimeFormat(undefined, { dateStyle: 'medium', timeStyle: 'medium', hourCycle: 'h23' });
const dayAndMinute = new Intl.DateTimeFormat(undefined, { dateStyle: 'medium', timeStyle: 'short', hourCycle: 'h23' });

export const number = (value: number) => whole.format(value);
export const plural = (count: number, noun: string) => `${number(count)} ${noun}${count === 1 ? '' : 's'}`;
export const shortId = (id: string) => id.slice(0, 8);
export const clock = (iso: string) => timeOfDay.format(new Date(iso));
export const moment = (iso: string) => dayAndTime.format(new Date(iso));
export const shortMoment = (iso: string) => dayAndMinute.format(new Date(iso));
export const secondsBetween = (from: string | number, to: string) =>
  (new Date(to).getTime() - new Date(from).getTime()) / 1000;
