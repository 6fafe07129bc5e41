export const delegationTables = ''
