use serde::{Deserialize, Serialize};

/// One token of a reply, and what the model might have written in its place.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "Stored", into = "Stored")]
#[non_exhaustive]
pub struct Token {
    /// The token's text, which may be part of a character.
    pub bytes: Vec<u8>,
    /// How likely the model found it, at temperature one and, if that is known, before any grammar.
    pub probability: f64,
    /// The likeliest other tokens, each with its probability.
    pub alternatives: Vec<(Vec<u8>, f64)>,
}

impl Token {
    /// A token with no known alternatives.
    pub fn new(bytes: impl Into<Vec<u8>>, probability: f64) -> Self {
        Self { bytes: bytes.into(), probability, alternatives: Vec::new() }
    }
}

/// A token in a recording: `["Yes", 0.9, [["No", 0.1]]]`.
#[derive(Serialize, Deserialize)]
struct Stored(Piece, f64, Vec<(Piece, f64)>);

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Piece {
    Text(String),
    Bytes(Vec<u8>),
}

impl From<Token> for Stored {
    fn from(token: Token) -> Self {
        let piece = |bytes| {
            String::from_utf8(bytes)
                .map_or_else(|error| Piece::Bytes(error.into_bytes()), Piece::Text)
        };
        let alternatives = token.alternatives.into_iter().map(|(bytes, p)| (piece(bytes), p));
        Self(piece(token.bytes), token.probability, alternatives.collect())
    }
}

impl From<Stored> for Token {
    fn from(Stored(own, probability, alternatives): Stored) -> Self {
        let bytes = |piece| match piece {
            Piece::Text(text) => text.into_bytes(),
            Piece::Bytes(bytes) => bytes,
        };
        let alternatives = alternatives.into_iter().map(|(piece, p)| (bytes(piece), p)).collect();
        Self { bytes: bytes(own), probability, alternatives }
    }
}
