//! The envelope of everything that netmend stores: its format, version and checksum.
//!
//! The checksum is of the content and not of the bytes, so a file survives a change of line ends,
//! indentation or encoding, but not of meaning. It catches accidents; it is not a signature.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::error::Category;
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};

use crate::text::{self, TextError};

#[derive(Debug, thiserror::Error)]
pub enum SealError {
    #[error(transparent)]
    Text(#[from] TextError),
    #[error("it is cut short")]
    Truncated,
    #[error("it is not a netmend {expected}: {cause}{}", made_by.map(|it| format!(". To make one, run `{it}`")).unwrap_or_default())]
    Foreign { expected: &'static str, cause: String, made_by: Option<&'static str> },
    #[error("it is version {found}, from a newer netmend; this one reads version {known}")]
    Newer { found: u32, known: u32 },
    #[error("it is from a newer netmend, and has something that this one does not know")]
    Extended,
    #[error("it has been edited: {0}")]
    Edited(String),
}

#[derive(Serialize, Deserialize)]
struct Envelope<T> {
    netmend: String,
    version: u32,
    #[serde(default)]
    sha256: String,
    content: Option<T>,
}

pub trait Sealed: Serialize + DeserializeOwned {
    const FORMAT: &'static str;
    const MAX_BYTES: usize;
    /// The command that makes one, if people do.
    const MADE_BY: Option<&'static str> = None;
    /// The version that is written. Earlier ones are read too.
    const VERSION: u32 = 1;

    fn to_bytes(&self) -> Vec<u8> {
        let (netmend, sha256) = (Self::FORMAT.to_owned(), checksum(self));
        let envelope = Envelope { netmend, version: Self::VERSION, sha256, content: Some(self) };
        // Serialising fails only on a map key that is not a string, and these types have none.
        let mut bytes = serde_json::to_vec(&envelope).unwrap_or_default();
        bytes.push(b'\n');
        bytes
    }

    fn parse(bytes: &[u8]) -> Result<Self, SealError> {
        Self::parse_with_version(bytes).map(|(content, _)| content)
    }

    fn parse_with_version(bytes: &[u8]) -> Result<(Self, u32), SealError> {
        let source = text::decode(bytes, Self::MAX_BYTES)?;
        let foreign =
            |cause| SealError::Foreign { expected: Self::FORMAT, cause, made_by: Self::MADE_BY };
        let envelope: Result<Envelope<&RawValue>, _> = if source.trim_start().starts_with('[') {
            serde_json::from_str(&source).map(|[only]: [_; 1]| only)
        } else {
            serde_json::from_str(&source)
        };
        let envelope = envelope.map_err(|error| match error.classify() {
            Category::Eof => SealError::Truncated,
            Category::Data => foreign("it is some other JSON".to_owned()),
            Category::Syntax | Category::Io => foreign(format!("it is not JSON ({error})")),
        })?;
        if envelope.netmend != Self::FORMAT {
            return Err(foreign(format!("it says that it is a {:?}", envelope.netmend)));
        }
        let version = envelope.version;
        if version > Self::VERSION {
            return Err(SealError::Newer { found: version, known: Self::VERSION });
        }
        let raw = envelope.content.map_or("null", RawValue::get);
        let problem = match serde_json::from_str(raw) {
            Ok(content) if version > 0 && checksum(&content) == envelope.sha256 => {
                return Ok((content, version));
            }
            Ok(_) => "its checksum does not match".to_owned(),
            Err(error) => text::printable(&error.to_string()).into_owned(),
        };
        // If the checksum fits the text itself, netmend wrote it. Saving it again would lose what
        // this one could not read.
        let is_intact = version > 0 && hex::encode(Sha256::digest(raw)) == envelope.sha256;
        Err(if is_intact { SealError::Extended } else { SealError::Edited(problem) })
    }
}

fn checksum(content: &impl Serialize) -> String {
    struct Hashing(Sha256);

    impl std::io::Write for Hashing {
        fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
            self.0.update(bytes);
            Ok(bytes.len())
        }

        fn flush(&mut self) -> std::io::Result<()> {
            Ok(())
        }
    }

    let mut hashing = Hashing(Sha256::new());
    let _ = serde_json::to_writer(std::io::BufWriter::new(&mut hashing), content);
    hex::encode(hashing.0.finalize())
}
