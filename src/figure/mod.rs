//! Drawing: figures as SVG, PNG and PDF.
