/** The first of the browser's languages that the app speaks. */
const preferred = navigator.languages.find((tag) => /^(en|zh)\b/i.test(tag)) ?? 'en'
const isChinese = /^zh/i.test(preferred)

export const locale = isChinese ? 'zh-CN' : preferred

/** A view's words. The compiler holds both languages to the same keys and arguments. */
export const localize = <Words>({ en, zh }: { en: Words; zh: NoInfer<Words> }): Words => (isChinese ? zh : en)

export const plural = (count: number, one: string, many = `${one}s`): string =>
  `${count.toLocaleString(locale)} ${count === 1 ? one : many}`
