//! Writes packets in compressed batches, each deflated while the next is filled.

use std::io::{self, Write};
use std::mem;
use std::thread::{self, JoinHandle};

use flate2::Compression;
use flate2::write::ZlibEncoder;
use prost::encoding::message;

use crate::schema::{Packet, TRACE_PACKET};

/// Perfetto asks that a compressed packet stay under 512 KB.
const BATCH_BYTES: usize = 400 << 10;

/// The quickest level that fits its codes to the data.
const LEVEL: Compression = Compression::new(2);

pub(crate) struct Stream<W> {
    out: W,
    batch: Vec<u8>,
    deflating: Option<JoinHandle<io::Result<Vec<u8>>>>,
}

impl<W: Write> Stream<W> {
    pub fn new(out: W) -> Self {
        Self { out, batch: Vec::new(), deflating: None }
    }

    pub fn push(&mut self, packet: &Packet) -> io::Result<()> {
        message::encode(TRACE_PACKET, packet, &mut self.batch);
        if self.batch.len() < BATCH_BYTES {
            return Ok(());
        }
        self.write_deflated()?;
        let batch = mem::replace(&mut self.batch, Vec::with_capacity(BATCH_BYTES * 9 / 8));
        self.deflating = Some(thread::Builder::new().spawn(move || deflate(&batch))?);
        Ok(())
    }

    fn write_deflated(&mut self) -> io::Result<()> {
        let Some(thread) = self.deflating.take() else { return Ok(()) };
        self.out.write_all(&thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?)
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.write_deflated()?;
        // Even a trace of nothing needs a packet, or Perfetto cannot tell what the file is.
        message::encode(TRACE_PACKET, &Packet::in_sequence(), &mut self.batch);
        self.out.write_all(&deflate(&self.batch)?)?;
        self.out.flush()
    }
}

/// The packet that holds a batch.
fn deflate(batch: &[u8]) -> io::Result<Vec<u8>> {
    let mut encoder = ZlibEncoder::new(Vec::new(), LEVEL);
    encoder.write_all(batch)?;
    let packet = Packet { compressed_packets: encoder.finish()?, ..Packet::default() };
    let mut bytes = Vec::new();
    message::encode(TRACE_PACKET, &packet, &mut bytes);
    Ok(bytes)
}
