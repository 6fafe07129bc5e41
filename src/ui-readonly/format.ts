import { locale, localize } from './language.js'

const t = localize({ en: { now: 'just now' }, zh: { now: '刚刚' } })

const relative = new Intl.RelativeTimeFormat(locale, { style: 'narrow' })
const exact = new Intl.DateTimeFormat(locale, { dateStyle: 'medium', timeStyle: 'medium' })
const clock = new Intl.DateTimeFormat(locale, { timeStyle: 'medium' })
const decimal = new Intl.NumberFormat(locale, { maximumFractionDigits: 1 })
const list = new Intl.ListFormat(locale)

const AGE_UNITS = [
  ['day', 86_400_000],
  ['hour', 3_600_000],
  ['minute', 60_000],
] as const

export function formatAge(time: number, now: number): string {
  const [unit, length] = AGE_UNITS.find(([, ms]) => now - time >= ms) ?? []
  return unit && length ? relative.format(-Math.floor((now - time) / length), unit) : t.now
}

export const formatDateTime = (time: number): string => exact.format(time)

export const formatMoment = (time: number): string =>
  new Date(time).toDateString() === new Date().toDateString() ? clock.format(time) : exact.format(time)

export const formatList = (names: string[]): string => list.format(names)

export function formatSize(bytes: number): string {
  const units = ['B', 'KiB', 'MiB', 'GiB']
  const power = units.findLastIndex((_, index) => index === 0 || bytes >= 1024 ** index)
  return `${decimal.format(bytes / 1024 ** power)} ${units[power]}`
}

export const byName = (a: { name: string }, b: { name: string }): number => a.name.localeCompare(b.name, locale)
