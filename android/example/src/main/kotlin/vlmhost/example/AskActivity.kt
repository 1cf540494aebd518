package vlmhost.example

import android.app.Activity
import android.content.Intent
import android.graphics.ImageDecoder
import android.net.Uri
import android.os.Bundle
import android.widget.Button
import android.widget.EditText
import android.widget.ImageView
import android.widget.LinearLayout
import android.widget.ScrollView
import android.widget.TextView
import java.util.concurrent.Executors
import vlmhost.Android
import vlmhost.Chat
import vlmhost.Model

private const val LONGEST_SIDE = 2048

/** Pick a photo, ask, and watch the answer come. Further questions are follow-ups. */
class AskActivity : Activity() {
    private val worker = Executors.newSingleThreadExecutor()
    private val model = lazy { Android.openAsset(this, "model.gguf", Model.Options()) }

    @Volatile private var chat: Chat? = null

    private val photo by lazy { ImageView(this).apply { adjustViewBounds = true } }
    private val question by lazy { EditText(this).apply { setText("What is this?") } }
    private val answer by lazy { TextView(this).apply { textSize = 18f } }

    override fun onCreate(state: Bundle?) {
        super.onCreate(state)
        val column = LinearLayout(this).apply { orientation = LinearLayout.VERTICAL }
        listOf(button("Pick a photo", ::pick), question, button("Ask", ::ask), answer, photo)
            .forEach(column::addView)
        setContentView(
            ScrollView(this).apply {
                fitsSystemWindows = true
                addView(column)
            }
        )
    }

    override fun onActivityResult(request: Int, result: Int, data: Intent?) {
        data?.data?.let(::show)
    }

    override fun onTrimMemory(level: Int) {
        super.onTrimMemory(level)
        if (model.isInitialized()) model.value.trim()
    }

    override fun onDestroy() {
        inBackground {
            chat?.close()
            if (model.isInitialized()) model.value.close()
        }
        worker.shutdown()
        super.onDestroy()
    }

    private fun pick() = startActivityForResult(Intent(Intent.ACTION_GET_CONTENT).setType("image/*"), 0)

    /** ImageDecoder sets a photo upright. The model sees no more than LONGEST_SIDE anyway. */
    private fun show(uri: Uri) = inBackground {
        val source = ImageDecoder.createSource(contentResolver, uri)
        val bitmap = ImageDecoder.decodeBitmap(source) { decoder, info, _ ->
            decoder.setTargetSampleSize(maxOf(maxOf(info.size.width, info.size.height) / LONGEST_SIDE, 1))
        }
        runOnUiThread { photo.setImageBitmap(bitmap) }
        chat?.close()
        chat = model.value.newChat().also { Android.addPicture(it, bitmap) }
    }

    private fun ask() {
        val text = question.text.toString()
        inBackground {
            val current = chat ?: model.value.newChat().also { chat = it }
            current.ask(text) { piece -> runOnUiThread { answer.append(piece) } }
        }
    }

    /** New work ends any answer under way. */
    private fun inBackground(work: () -> Unit) {
        chat?.cancel()
        worker.execute {
            runOnUiThread { answer.text = "" }
            runCatching(work).onFailure { runOnUiThread { answer.text = it.toString() } }
        }
    }

    private fun button(label: String, onClick: () -> Unit) = Button(this).apply {
        text = label
        setOnClickListener { onClick() }
    }
}
