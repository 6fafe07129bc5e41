import { useFetched } from '../../ui-readonly/data/fetched.js'
import { localize } from '../../ui-readonly/language.js'
import { SelectField } from './fields.js'

const t = localize({
  en: { program: 'Program', missing: (name: string) => `${name} (not installed)` },
  zh: { program: '程序', missing: (name) => `${name}（未安装）` },
})

/** The agent CLIs, the installed ones first. */
export function ProgramField() {
  const { value: programs = [] } = useFetched<{ name: string; installed: boolean }[]>('/programs')
  return (
    <SelectField label={t.program} name="program" required>
      {programs
        .toSorted((a, b) => Number(b.installed) - Number(a.installed))
        .map(({ name, installed }) => (
          <option key={name} value={name}>
            {installed ? name : t.missing(name)}
          </option>
        ))}
    </SelectField>
  )
}
