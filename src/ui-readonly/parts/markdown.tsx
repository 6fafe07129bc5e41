import type { ReactNode } from 'react'
import ReactMarkdown, { type Components } from 'react-markdown'
import remarkGfm from 'remark-gfm'

function Link({ href = '', children }: { href?: string | undefined; children?: ReactNode }) {
  if (!/^https?:\/\//i.test(href)) return children
  return (
    <a href={href} title={href} target="_blank" rel="noopener noreferrer">
      {children}
    </a>
  )
}

const Heading = ({ children }: { children?: ReactNode }) => <p className="heading">{children}</p>

// An agent wrote this. HTML stays text, only web links are links, and an image is named but never fetched.
const components: Components = {
  a: Link,
  img: ({ alt, src }) => <span className="muted">{`[${[alt, src].filter(Boolean).join(': ')}]`}</span>,
  input: ({ checked }) => (checked ? '☑' : '☐'),
  ...{ h1: Heading, h2: Heading, h3: Heading, h4: Heading, h5: Heading, h6: Heading },
}

export function Markdown({ text }: { text: string }) {
  return (
    <ReactMarkdown remarkPlugins={[remarkGfm]} components={components}>
      {text}
    </ReactMarkdown>
  )
}
