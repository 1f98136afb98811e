//! Reads a whole Zstandard file. The library stops after one frame, and leaves the checksum to its caller.

use std::io::{self, BufRead, ErrorKind, Read};

use ruzstd::decoding::errors::{FrameDecoderError, ReadFrameHeaderError};
use ruzstd::decoding::{BlockDecodingStrategy, FrameDecoder};

pub struct Decoder<R> {
    source: R,
    frame: FrameDecoder,
}

impl<R: BufRead> Decoder<R> {
    pub fn new(source: R) -> Self {
        Self { source, frame: FrameDecoder::new() }
    }

    /// Goes on from a frame that has been read to its end. Returns whether anything followed it.
    fn advance(&mut self) -> io::Result<bool> {
        let stated = self.frame.get_checksum_from_data();
        if stated.is_some() && stated != self.frame.get_calculated_checksum() {
            return Err(io::Error::other("a frame does not match its checksum"));
        }
        if self.source.fill_buf()?.is_empty() {
            return if self.frame.blocks_decoded() > 0 { Ok(false) } else { Err(ErrorKind::UnexpectedEof.into()) };
        }
        match self.frame.reset(&mut self.source) {
            Err(FrameDecoderError::ReadFrameHeaderError(ReadFrameHeaderError::SkipFrame { length, .. })) => {
                let skipped = io::copy(&mut (&mut self.source).take(length.into()), &mut io::sink())?;
                if skipped == u64::from(length) { Ok(true) } else { Err(ErrorKind::UnexpectedEof.into()) }
            }
            begun => begun.map(|()| true).map_err(io::Error::other),
        }
    }
}

impl<R: BufRead> Read for Decoder<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.frame.can_collect() == 0 {
            if !self.frame.is_finished() {
                let decoded = self.frame.decode_blocks(&mut self.source, BlockDecodingStrategy::UptoBlocks(1));
                decoded.map_err(io::Error::other)?;
            } else if !self.advance()? {
                return Ok(0);
            }
        }
        self.frame.read(buffer)
    }
}
